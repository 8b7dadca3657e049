// The causes, in a list for each component.

const ofComponent = (listed) =>
  listed.filter((cause) => state.component === ALL || cause.component === state.component);

function drawCauses(rows) {
  const listed = causesOf(rows);
  // In the order of their worst causes.
  const byComponent = [...groupBy(listed, (cause) => cause.component)];
  const counts = new Map(byComponent.map(([name, own]) => [name, own.length]));
  // A component with no cause in this view can still be chosen, to reach those in other views.
  const names = unique([...counts.keys(), ...CHOICES.component().slice(1)]);
  const options = names.map((name) => [name, name, counts.get(name) ?? 0]);
  drawRadios(one("#components"), "component", [[ALL, "All", listed.length], ...options]);
  const list = ([name, own]) => {
    const count = (group) => own.filter((cause) => groupOf(cause.word) === group).length;
    const kinds = [
      `${count("WRONG")} silently wrong`,
      counted(count("error"), "error"),
      counted(count("refused"), "missing feature"),
    ];
    const met = own.filter((cause) => cause.models).length;
    const totals = `on ${casesText(state)}: ${kinds.join(", ")}. Real models meet ${met}.`;
    return element(
      "section",
      { "data-component": name },
      element("h2", {}, name, " ", small(totals)),
      element("ol", {}, own.map(causeItem)),
    );
  };
  fill(one("#cause-lists"), byComponent.filter(([, own]) => ofComponent(own).length).map(list));
  return ofComponent(listed).length;
}

function causeItem(cause) {
  const more = cause.ops.length > 7 ? ` and ${cause.ops.length - 6} more` : "";
  const facts = [
    !cause.ordinary && term("edge", "edge cases only"),
    cause.models > 0 && term("real models", `in ${counted(cause.models, "real model")}`),
    cause.part && term("part", cause.part),
    `${(more ? cause.ops.slice(0, 6) : cause.ops).join(", ")}${more} on ${cause.routes.join(", ")}`,
    !cause.known && term("new"),
    cause.documented ? term("documented") : cause.linked && "has an upstream issue",
  ];
  return element(
    "li",
    { "data-id": cause.id },
    element("span", {}, term(groupOf(cause.word), chip(cause.word))),
    element(
      "div",
      {},
      link({ ...NO_DETAIL, cause: cause.id }, prose(cause.title)),
      small(spaced(facts, " · ")),
    ),
    cause.sizeText && element("span", { class: "size" }, term("error size", cause.sizeText)),
  );
}
