// Grading photographs, where there is no belt.
import { address, upload } from "./api.js";
import { card, fileButton, h, hint, number, part, percent, row, table } from "./dom.js";
import { itemTile } from "./items.js";
import { t } from "./text.js";

const MOST_LABELS = 12;

export function graderView() {
  const send = async (files) => {
    const failures = [];
    for (const file of files) {
      await upload("photos", file, 64).catch((error) => failures.push(error.message));
      dispatchEvent(new Event("refresh"));
    }
    if (failures.length) throw Error(failures.join(" "));
  };
  const named = (grade) => grade ?? t("Unsure");
  const latest = part((item) => item && h("p.figure", named(item.grade)));
  const photos = part((items, labels) =>
    items.length
      ? h(".tiles.photos", items.map((item) => itemTile(item, labels.filter((label) => label !== item.grade), named(item.grade) + (item.is_corrected ? " ✎" : ""))))
      : hint(t("Nothing yet.")),
  );
  const tally = part((counts) => {
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    return table([t("Grade"), t("Items"), ""], counts.map(([grade, count]) => [named(grade), number(count), percent(count / total)]));
  });
  return {
    node: h(
      ".columns",
      h(
        "",
        card(
          t("Grade a photograph"),
          hint(t("One item in each, filling the middle of the picture.")),
          row(
            fileButton(t("Take a photo"), { accept: "image/*", capture: "environment" }, send, "main.grow"),
            fileButton(t("Upload photos"), { accept: "image/*,.heic", multiple: true }, send, "grow"),
          ),
          latest,
        ),
        card(t("Latest"), photos),
      ),
      card(t("Tally"), tally, row(h("a.button", { href: address("teaching/set") }, t("Download the corrected photos")))),
    ),
    update(status) {
      latest.show(status.recent[0]);
      photos.show(status.recent.slice(0, 12), status.labels.slice(0, MOST_LABELS));
      tally.show(status.tally);
    },
  };
}
