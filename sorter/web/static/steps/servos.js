import { post } from "../api.js";
import { acting, button, card, choice, h, hint, numberField, part, row, textField } from "../dom.js";
import { t } from "../text.js";

const DRIVERS = [["pwm", t("the Pi's own PWM")], ["pca9685", "PCA9685"], ["software", t("software (jitters)")]];
const NEW_BIN_DEGREES = [-45, 90, -90, -20, 20, 70, -70];

export function servosStep({ edit, editLane }) {
  const list = part((servos, degrees) =>
    servos.length ? servos.map(([name, servo], lane) => servoPart(name, servo, lane, degrees[lane], editLane)) : hint(t("Mark the lanes first.")),
  );
  const driver = part((servos) => row(choice(t("Pulses come from"), DRIVERS, servos, (servos) => edit(({ hardware }) => ({ hardware: { ...hardware, servos } })))));
  const binName = textField(t("Another bin, on every lane"));
  const addBin = () =>
    edit(({ lanes }) => {
      for (const { servo } of lanes) {
        const isFree = (angle) => Object.values(servo.bins).every((taken) => Math.abs(taken - angle) >= 10);
        servo.bins = { [binName.read()]: NEW_BIN_DEGREES.find(isFree), ...servo.bins };
      }
      return { lanes };
    });
  const removeBin = () =>
    edit(({ lanes }) => {
      if (!lanes.some(({ servo }) => Object.hasOwn(servo.bins, binName.read()))) throw Error(t("Type the name of a bin."));
      if (binName.read() === "reject" || lanes.some(({ servo }) => Object.keys(servo.bins).length <= 2)) throw Error(t("A flap needs reject and one other bin."));
      for (const { servo } of lanes) delete servo.bins[binName.read()];
      return { lanes };
    });
  return {
    node: card(
      t("Set each flap"),
      hint(t("Nothing moves until you touch a slider or a button here. Turn the flap to a bin, then tap that bin.")),
      list,
      h(".part", driver, row(binName, button(t("Add"), addBin), button(t("Remove"), removeBin)), hint(t("After changing pins, run sudo sorter install-service and reboot."))),
    ),
    leave: () => post("bench/park"),
    update(bench) {
      list.show(bench.settings.lanes.map((lane) => [lane.name, lane.servo]), bench.degrees);
      driver.show(bench.settings.hardware?.servos ?? "pwm");
    },
  };
}

function servoPart(name, servo, lane, degrees, editLane) {
  const jog = (angle) => post("bench/jog", { lane, degrees: Math.max(-90, Math.min(angle, 90)) });
  const from = degrees ?? servo.bins.reject;
  const slider = h("input.grow", {
    type: "range", min: -90, max: 90, value: from, style: "width: 4rem",
    "aria-label": t("Angle of {0}", name), oninput: acting((input) => jog(Number(input.value))),
  });
  const setBin = (bin) => () => {
    if (degrees == null) throw Error(t("Turn the flap first."));
    return editLane(lane, (own) => (own.servo.bins[bin] = degrees));
  };
  return h(
    ".part.servo",
    h("h3", name, h("small", ` · ${degrees == null ? t("not moved") : `${degrees}°`}`)),
    h(".row.middle", button("−1°", () => jog(from - 1)), slider, button("+1°", () => jog(from + 1))),
    row(Object.entries(servo.bins).map(([bin, angle]) => button([t("This is {0}", bin), h("small", `\u00a0${angle}°`)], setBin(bin), "small.grow"))),
    row(numberField(t("Pin"), { least: 0, most: 27, whole: true }, servo.pin, (pin) => editLane(lane, (own) => (own.servo.pin = pin))), button(t("Swing"), () => post("bench/swing", { lane }))),
  );
}
