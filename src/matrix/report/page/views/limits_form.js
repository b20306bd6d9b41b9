// The fields in which the reader sets the limits.
import { core, gpuLabel, gpusWith, valuesOn } from "report/data.js";
import { fill, h } from "report/dom.js";
import { listed } from "report/format.js";
import { budgetText, currentLimits, parseBudget, parsePercent, percentText } from "report/limits.js";
import { measureName } from "report/parts.js";
import { choose, remember } from "report/state.js";

// Text that cannot be read is marked, and the last good limit stays.
function typedField({ name, title, value, parse, hint, placeholder, apply }) {
  const problem = h("span.problem", { id: `problem-${name}`, role: "alert" });
  const check = (isFinal) => {
    const readable = !Number.isNaN(parse(input.value));
    if (readable && !isFinal) apply({ [name]: input.value });
    if (!readable && !isFinal) return;
    input.ariaInvalid = String(!readable);
    fill(problem, !readable && `Not applied. ${hint}`);
  };
  const input = h("input", {
    id: `limit-${name}`,
    value,
    placeholder,
    autocomplete: "off",
    "aria-describedby": problem.id,
    oninput: () => check(false),
    onchange: () => check(true),
  });
  return h("div.field", h("label", { for: input.id }, title), input, problem);
}

function budgetFields(limits, apply) {
  const preset = ({ name, title, bytes }) => {
    const onclick = () => choose({ budget: budgetText(bytes), measure: "deflated" });
    return h(
      "button",
      { type: "button", id: `preset-${name}`, title: `${title}: ${budgetText(bytes)}, compressed`, onclick },
      budgetText(bytes),
    );
  };
  const measure = h(
    "select",
    { id: "limit-measure", onchange: () => apply({ measure: measure.value }) },
    ["shipped", "deflated"].map((name) =>
      h("option", { value: name, selected: name === limits.measure }, measureName(name)),
    ),
  );
  const hint = "Write a size such as 800 MB or 1 GiB.";
  return [
    typedField({
      name: "budget",
      title: "Size budget",
      value: budgetText(limits.budget),
      placeholder: "none",
      parse: parseBudget,
      hint,
      apply,
    }),
    h(
      "div.field",
      { role: "group", "aria-label": "PyPI's limits" },
      h("span", "PyPI's limits"),
      h("div.presets", core.presets.map(preset)),
    ),
    h("label.field", h("span", "Counted as"), measure),
  ];
}

function slowdownFields(limits, apply) {
  const field = (name, title, fraction) =>
    typedField({
      name,
      title,
      value: `${percentText(fraction)}%`,
      parse: parsePercent,
      hint: "Write a percentage such as 5%.",
      apply,
    });
  return [
    field("slowdown", "Suite slower by", limits.slowdown),
    field("case-slowdown", "Any case by", limits.caseSlowdown),
  ];
}

// Ticking nothing sets no limit.
function checklist({ name, title, options, chosen, label = String, describe, apply }) {
  const summary = h("summary", { id: `limit-${name}` });
  const boxes = options.map((value) =>
    h("input", { type: "checkbox", value, checked: chosen.includes(value) }),
  );
  const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value);
  const summarise = () =>
    fill(summary, h("span.unseen", `${title}: `), listed(ticked().map(label), 2) || "any");
  const onchange = () => {
    summarise();
    apply({ [name]: ticked().length > 0 ? ticked() : "" });
  };
  const onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    list.open = false;
    summary.focus();
  };
  const items = boxes.map((box) =>
    h("label", box, label(box.value), describe && h("span.muted", describe(box.value))),
  );
  const list = h(
    "details.checklist",
    { name: "limits", onchange, onkeydown },
    summary,
    h("div.options", items),
  );
  summarise();
  return h("div.field", h("span", title), list);
}

addEventListener("click", ({ target }) => {
  for (const list of document.querySelectorAll(".checklist[open]")) list.open = list.contains(target);
});

export function limitsForm(update) {
  const limits = currentLimits();
  const apply = (changes) => {
    remember(changes);
    update();
  };
  const describe = (sm) => (core.gpu_models[sm] ?? []).slice(1, 4).join(", ");
  const axisList = (axis) =>
    checklist({
      name: `only.${axis}`,
      title: axis,
      options: valuesOn(axis),
      chosen: limits.only.get(axis) ?? [],
      apply,
    });
  return h(
    "div.controls.area-limits",
    { role: "group", "aria-label": "Limits" },
    budgetFields(limits, apply),
    gpusWith((run) => run.case_count > 0).length > 0 && slowdownFields(limits, apply),
    checklist({
      name: "targets",
      title: "Target GPUs",
      options: core.offered_gpus,
      chosen: limits.gpus,
      label: gpuLabel,
      describe,
      apply,
    }),
    core.axes.filter((axis) => valuesOn(axis).length > 1).map(axisList),
  );
}
