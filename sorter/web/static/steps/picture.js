import { get, post } from "../api.js";
import { card, choice, h, hint, number, numberField, part, percent, row } from "../dom.js";
import { t } from "../text.js";

const SIZES = [[640, 480], [800, 600], [1280, 720], [1920, 1080]];

// Each gives its reading, and advice unless all is well.
const METERS = [
  [t("Exposure"), "level", (level, all) => [
    percent(level / 255),
    all.clipped_share > 0.02 || level > 235 ? t("Too bright: lower the exposure.") : level < 50 && t("Dark: add light, or raise the exposure."),
  ]],
  [t("Focus"), "blur_px", (blur) => [t("{0} px soft", number(blur, 1)), blur > 1.8 && t("Turn the lens until this number is smallest.")]],
  [t("Flicker"), "flicker_share", (share) => [percent(share), share > 0.04 && t("Use DC lamps, or an exposure of 10 ms (50 Hz mains) or 8.3 ms (60 Hz).")]],
  [t("Motion blur"), "smear_px", (smear) => [`${number(smear, 1)} px`, smear > 3 && t("Lower the exposure and add light, or slow the belt.")]],
];
const UNKNOWN = { blur_px: t("Put something with sharp edges on the belt."), smear_px: t("Known once items ride in a lane.") };

export function pictureStep({ edit }) {
  const meters = part((all) =>
    METERS.map(([name, key, read]) => {
      const [value, advice] = all[key] == null ? [null, UNKNOWN[key]] : read(all[key], all);
      return h(".meter", h("b", name), value ? h(`span.badge.${advice ? "" : "good"}`, value) : h("span", "–"), advice && h("small", advice));
    }),
  );
  const set = (key) => (value) => edit(() => ({ camera: { [key]: value } }));
  const settings = part((camera, source, sources, isLive, hasPicture) => [
    row(choice(t("Camera"), [...new Set([source, ...sources])], source, (other) => post("bench/source", { source: other }))),
    (isLive || !hasPicture) && [
      row(
        choice(t("Picture size"), [...new Set([camera.size ?? SIZES[0], ...SIZES].map((size) => size.join("x")))], camera.size?.join("x"), (size) => set("size")(size.split("x").map(Number))),
        numberField(t("Frames a second"), { least: 1, most: 1000 }, camera.fps ?? 30, set("fps")),
      ),
      row(
        numberField(t("Exposure, ms"), { least: 0.1, most: 100 }, camera.exposure_ms ?? 5, set("exposure_ms")),
        numberField(t("White balance, K"), { least: 2000, most: 10000, whole: true }, camera.white_balance_k ?? 5000, set("white_balance_k")),
      ),
    ],
  ]);
  let sources;
  return {
    node: card(t("Get a good picture"), hint(t("Aim the camera straight down at the belts, and run them with a few items on.")), meters, settings),
    async update(bench) {
      sources ??= await get("bench/sources");
      settings.show(bench.settings.camera, bench.source, sources, bench.is_live, Boolean(bench.size));
      meters.show(await get("bench/meters"));
    },
  };
}
