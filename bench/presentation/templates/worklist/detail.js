// The expanded view of a case: its answers, each with its full rule and rule statistics, and its timeline.

function renderUnseenActivities(record) {
  const caseActivities = listEventIndices(record).map((event) => getColumnValue(activities, event));
  const names = payload.unseen.filter((name) => caseActivities.includes(name)).map((name) => `"${name}"`);
  return names.length > 0 && createElement("p", { class: "caution" }, `Never seen in training: ${names.join(", ")}.`);
}

/** Split a sentence so that no line break falls inside a date. */
const wrapDates = (text) =>
  text.split(/(\d{4}-\d\d-\d\d)/).map((part, index) => (index % 2 ? createElement("time", {}, part) : part));

const renderHeadline = (text) => createElement("p", { class: "prediction-text" }, wrapDates(capitalize(text)));

function renderPath({ path, chanceWords, alternatives, pathReason }) {
  const items = alternatives.map(([chance, text]) => createElement("li", {}, `${text} (${chance})`));
  return [
    renderHeadline(`Expected path: ${path} (exactly so: ${chanceWords}).`),
    createElement("p", {}, `That is because ${pathReason}`),
    items.length > 0 && createElement("p", {}, "Other possible paths:"),
    items.length > 0 && createElement("ul", { class: "conditions" }, items),
  ];
}

/** Only the conditions of the selected question are numbered, as they are in the timeline. */
function renderExplanation(answer, isSelected) {
  const { rule, claim: predictionText, when: timingText } = answer;
  if (!rule) return answer.path ? renderPath(answer) : [];
  if (rule.settled) return [renderHeadline(`${rule.words}.`)];
  const conditions = rule.conditions.map((condition) => createElement("li", {}, condition.words));
  const suffix = conditions.length ? "because:" : `because ${rule.words}.`;
  const guaranteeClass = rule.guarantee === "unchecked" ? "caution" : "muted";
  return [
    renderHeadline(`${predictionText}, ${suffix}`),
    conditions.length > 0 && createElement(isSelected ? "ol" : "ul", { class: "conditions" }, conditions),
    createElement("p", {}, rule.evidence || "This model's file holds no past cases."),
    isSelected && timingText && createElement("p", {}, wrapDates(timingText)),
    (isSelected || rule.guarantee !== "proved") &&
      createElement("p", { class: guaranteeClass }, payload.guarantees[rule.guarantee][1]),
  ];
}

function renderAnswers(record) {
  return listUnique([selectedQuestion, ...questions]).map((question) => {
    const parts = renderExplanation(record.answers[question.index], question === selectedQuestion);
    const heading = questions.length > 1 && createElement("h2", {}, question.titles.question);
    return parts.length > 0 && createElement("section", {}, heading, parts);
  });
}

function renderClosedStatus(record) {
  const lastEvent = `"${record.lastActivity}"${minutes ? ` on ${formatEventTime(record.lastEvent).slice(0, 10)}` : ""}`;
  return renderHeadline(
    record.status === "finished"
      ? `Finished: it stopped at ${lastEvent}.`
      : `Dormant: nothing has happened since ${lastEvent}. Most such cases never move again.`,
  );
}

function renderDetailRow(record, columnCount) {
  const createLink = (state, text) => {
    const parameters = questions.length > 1 ? { question: selectedQuestion.index, ...state } : state;
    return createElement("a", { href: `#${new URLSearchParams(parameters)}` }, text);
  };
  const { rule, caution } = record.answer;
  const sameRuleCount = rule && record.isOpen ? filterCases({ rule: rule.key }).length : 0;
  const links = createElement(
    "p",
    { class: "links" },
    createLink({ case: record.id }, "Link to this case"),
    sameRuleCount > 1 && createLink({ rule: rule.key }, `All ${formatCount(sameRuleCount, "open case")} with this rule`),
  );
  const explanation = createElement(
    "div",
    {},
    !record.isOpen && renderClosedStatus(record),
    renderAnswers(record),
    renderUnseenActivities(record),
    caution && createElement("p", { class: "caution" }, caution),
    links,
  );
  const panels = createElement("div", { class: "detail-panels" }, explanation, renderTimeline(record));
  return createElement("tr", { class: "detail" }, createElement("td", { colspan: columnCount }, panels));
}
