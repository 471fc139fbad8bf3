import { address, get, post, upload } from "../api.js";
import { button, card, choice, fileButton, h, hint, notice, number, part, percent, row, textField } from "../dom.js";
import { t } from "../text.js";

const STAGES = { reading: t("Reading the pictures…"), training: t("Training…"), scoring: t("Checking the model…") };
const MOST_LABELS = 16;

export function teachStep({ edit }) {
  const name = textField(t("Name of this kind"), "good_state");
  const pouring = part((pour) =>
    pour
      ? [h("p.figure", `${pour.label}: ${pour.saved}`), row(button(t("That is all of this kind"), () => post("bench/pour"), "main"))]
      : row(name, button(t("Start pouring"), () => post("bench/pour", { label: name.read() }))),
  );
  const unseen = part((kinds, pours) => [
    kinds.map((kind) => notice("bad", t("{0} does not stand out from the belt, so the flaps will not sort. Use a belt of another colour.", kind))),
    pours.map((label) =>
      notice(
        "bad",
        t("Next to nothing of {0} was counted, so the flaps will not sort. Use a belt of another colour, and pour it again.", label),
        row(button(t("None of it was poured"), () => post("bench/nothing-poured", { label }))),
      ),
    ),
  ]);
  const review = cropReview();
  const use = (model) => post("bench/model", { name: model });
  const training = part((canTrain, { state, stage, share, account, model }, inUse) => [
    state === "running"
      ? [h("p", STAGES[stage] ?? t("One moment…")), h("progress", { value: stage ? share : null }), row(button(t("Stop training"), () => post("teaching/stop")))]
      : row(
          canTrain && button(t("Train"), () => post("teaching/train"), model ? "" : "main"),
          h("a.button", { href: address("teaching/set") }, t("Download the set")),
          fileButton(t("Upload a model"), {}, async ([file]) => use(await upload("models", file, 128))),
        ),
    !canTrain && hint(t("The trainer is not installed here. Download the set, train on a laptop, and upload the model.")),
    state === "failed" && notice("bad", account),
    state === "done" && notice("good", h("b", t("The model is ready.")), h("details", h("summary", t("Details")), h("pre", account)), !inUse && row(button(t("Use this model"), () => use(model), "main"))),
  ]);
  const routing = part((models, current, facts, routes, bins) => {
    const route = (label) => (bin) =>
      edit(({ routes }) => ({ routes: Object.fromEntries(Object.entries({ ...routes, [label]: bin }).filter(([, to]) => to !== "reject")) }));
    const known = models.find((model) => current?.endsWith(model));
    const options = [...(known ? [] : [[null, current ?? t("(none)")]]), ...models];
    return [
      row(choice(t("Model"), options, known ?? null, (model) => model && use(model))),
      facts.problem && notice("bad", facts.problem),
      current?.endsWith("pajuro-demo.tflite") && hint(t("This model was taught on drawings. It has never seen a real bean.")),
      facts.accuracy != null && h("p", t("It got {0} of its held-out pictures right.", percent(facts.accuracy, 1))),
      row(facts.labels?.slice(0, MOST_LABELS).map((label) => choice(t("{0} goes to", label), bins, routes[label] ?? "reject", route(label)))),
    ];
  });
  let facts, factsFor;
  return {
    node: h(
      "",
      card(t("Pour each kind through"), hint(t("One kind at a time, spaced apart; a hundred or more of each. The flaps do not sort meanwhile.")), pouring, unseen, review.node),
      card(t("Train"), training),
      card(t("Choose where each kind goes"), routing),
    ),
    leave: (bench) => bench?.pour && post("bench/pour"),
    async update({ pour, settings, unseen_kinds, empty_pours }) {
      const set = await get("teaching");
      pouring.show(pour);
      unseen.show(unseen_kinds, empty_pours);
      training.show(set.can_train, set.training, Boolean(settings.model?.endsWith(set.training.model)));
      await review.update(set.counts);
      if (!facts || factsFor !== settings.model) [facts, factsFor] = [await get("models").catch((error) => ({ problem: error.message })), settings.model];
      routing.show(set.models, settings.model, facts, settings.routes ?? {}, Object.keys(settings.lanes[0]?.servo.bins ?? {}));
    },
  };
}

function cropReview() {
  let label, listed;
  let names = [];
  const picked = new Set();
  const open = (other) => {
    label = label === other ? null : other;
    picked.clear();
  };
  const more = async () => names.push(...(await get("teaching/crops", { label, start: names.length })));
  const move = (to) => async () => {
    for (const name of picked) {
      await post("teaching/crop", { label, name, to });
      picked.delete(name);
    }
  };
  const kinds = part((counts, current) => row(Object.entries(counts).map(([kind, count]) => button(`${kind} (${number(count)})`, () => open(kind), "small", { "aria-pressed": kind === current }))));
  const crops = part((current, shown, total) => {
    const pick = (name) => (tile) => tile.setAttribute("aria-pressed", !picked.delete(name) && Boolean(picked.add(name)));
    const tile = (name) => button(h("img", { src: address("teaching/crop", { label: current, name }), alt: name, loading: "lazy" }), pick(name), "", { "aria-pressed": picked.has(name) });
    return current && total && [hint(t("Tap any that do not belong.")), h(".tiles.dense", shown.map(tile), shown.length < total && button(t("More"), more))];
  });
  const actions = part((others, count) => count > 0 && row(button(t("Delete {0}", count), move(null), "danger"), others.map((other) => button(t("Move to {0}", other), move(other)))));
  return {
    node: h("", kinds, crops, actions),
    async update(counts) {
      const key = JSON.stringify([label, counts[label]]);
      if (key !== listed) [names, listed] = [label && counts[label] ? await get("teaching/crops", { label }) : [], key];
      kinds.show(counts, label);
      crops.show(label, names, counts[label] || null);
      actions.show(Object.keys(counts).filter((kind) => kind !== label), picked.size);
    },
  };
}
