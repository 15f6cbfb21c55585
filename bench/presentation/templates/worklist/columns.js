// Column definitions of the case table and the rule table. The sort key is `getValue`, or else the result of `render`.

const MAX_COLUMNS_BESIDE_REASON = 10; // with more, the reason is only in a case's expanded view

const renderText = (text) => text && createElement("bdi", {}, text);
const renderChange = (change) => change && createElement("span", { class: "change", "data-change": change }, change);

function renderPrediction(question, { prediction, rule }) {
  const riskClass = question.showsRisk ? `risk ${prediction}` : undefined;
  return prediction && createElement("bdi", { class: rule?.settled ? "resolved" : riskClass }, prediction);
}

function createPredictionColumn() {
  const predictions = getFilter("prediction").choices;
  return {
    name: "prediction",
    title: selectedQuestion.titles.prediction,
    render: ({ answer }) => renderPrediction(selectedQuestion, answer),
    getValue: ({ answer }) =>
      (answer.rule?.band ?? null) === null ? answer.prediction : String(predictions.indexOf(answer.prediction)),
    hasLabel: !selectedQuestion.showsRisk,
  };
}

function listForecastColumns() {
  const { titles, columns, hasDates, hasDeadline } = selectedQuestion;
  const certaintyColumn = {
    name: "certainty",
    title: titles.certainty,
    render: ({ answer }) => answer.certaintyText,
    getValue: ({ answer }) => answer.certainty,
    isNumeric: true,
    hasLabel: !selectedQuestion.showsRisk,
  };
  const dateColumn = hasDates && { name: "date", title: titles.date, render: ({ answer }) => answer.date, hasLabel: true };
  const timeLeftColumn = columns.left && {
    name: "left",
    title: "Time left",
    render: ({ answer }) =>
      answer.leftWords && createElement("span", { class: answer.left < 0 ? "late" : undefined }, answer.leftWords),
    getValue: ({ answer }) => answer.left,
    isNumeric: true,
    hasLabel: true,
  };
  return timeLeftColumn && !hasDeadline
    ? [timeLeftColumn, dateColumn, createPredictionColumn(), certaintyColumn]
    : [createPredictionColumn(), certaintyColumn, dateColumn, timeLeftColumn];
}

/** Create the one column of a question that is not selected. For the remaining time, it has the expected end. */
function createAnswerColumn(question) {
  const getAnswer = (record) => record.answers[question.index];
  const isEndDate = question.columns.left && !question.hasDeadline;
  const renderEndDate = (record) => getAnswer(record).date && createElement("time", {}, getAnswer(record).date);
  const render = (record) => {
    const answer = getAnswer(record);
    const chance = answer.certaintyText && createElement("small", {}, ` ${answer.certaintyText}`);
    return answer.prediction && createElement("span", {}, renderPrediction(question, answer), chance);
  };
  return {
    name: `answer-${question.index}`,
    kind: "answer",
    title: isEndDate ? question.titles.date : question.titles.question,
    render: isEndDate ? renderEndDate : render,
    getValue: (record) => (question.showsRisk || isEndDate ? question.ranks[record.row] : getAnswer(record).prediction),
    hasLabel: true,
  };
}

const createFieldColumn = ({ title, isNumeric, getText }, index) => ({
  name: `field-${index}`,
  kind: "field",
  title,
  render: (record) => renderText(getText(record)),
  getValue: (record) => (isNumeric && getText(record) ? Number(getText(record)) : getText(record)),
  isNumeric,
  hasLabel: true,
});

function renderCaseName(record) {
  const status = record.status !== "running" && payload.statusLabels[record.status];
  return createElement(
    "span",
    {},
    createButton({}, renderText(record.id)),
    status && createElement("span", { class: `status ${record.status}` }, status),
    renderChange(record.change),
  );
}

function listCaseColumns() {
  const caseColumns = [
    { name: "case", title: "Case", render: renderCaseName, getValue: (record) => record.id },
    ...listForecastColumns(),
    payload.columns.idle && {
      name: "idle",
      title: "Idle for",
      render: (record) => record.idle,
      getValue: (record) => -minutes[record.lastEvent],
      isNumeric: true,
      hasLabel: true,
    },
    {
      name: "activity",
      title: "Last activity",
      render: (record) => renderText(record.lastActivity),
      getValue: (record) => record.lastActivity,
      hasLabel: true,
    },
    ...keptFields.map(createFieldColumn),
    ...questions.filter((question) => question !== selectedQuestion).map(createAnswerColumn),
  ].filter(Boolean);
  const reasonColumn = {
    name: "why",
    title: "Why",
    render: ({ answer }) => answer.rule && createElement("span", {}, answer.rule.words),
    getValue: ({ answer }) => answer.rule?.words,
  };
  const hasRoom = caseColumns.length <= MAX_COLUMNS_BESIDE_REASON;
  return selectedQuestion.reasonOf && hasRoom ? [...caseColumns, reasonColumn] : caseColumns;
}

function listRuleColumns() {
  return [
    {
      name: "count",
      title: "Cases",
      render: ({ count }) => createButton({ title: "Show these cases" }, formatCount(count, "case")),
      getValue: ({ count }) => count,
    },
    createPredictionColumn(),
    { name: "rule", title: "When", render: ({ rule }) => rule.words },
    {
      name: "past",
      title: "Past cases",
      render: ({ rule }) => (rule.pastCases === null ? "" : formatInteger(rule.pastCases)),
      getValue: ({ rule }) => rule.pastCases,
      isNumeric: true,
      hasLabel: true,
    },
    {
      name: "hits",
      title: selectedQuestion.titles.hits,
      render: ({ rule }) => rule.pastShareWords,
      getValue: ({ rule }) => rule.pastShare,
      isNumeric: true,
      hasLabel: true,
    },
    getFilter("guarantee") && {
      name: "guarantee",
      title: "Rule holds",
      render: ({ rule }) => (rule.settled ? "" : payload.guarantees[rule.guarantee][0]),
      hasLabel: true,
    },
  ].filter(Boolean);
}

/** Return {rule, count, answer} for every rule of the open `records`, by descending count. */
function countCasesByRule(records) {
  const explained = records.filter((record) => record.isOpen && record.answer.rule);
  return [...Map.groupBy(explained, ({ answer }) => answer.rule)]
    .map(([rule, members]) => ({ rule, count: members.length, answer: members[0].answer }))
    .sort((left, right) => right.count - left.count);
}

/** Sort by `column`, with blank values last in both directions. */
function sortRows(rows, column, descending) {
  const getValue = column.getValue ?? column.render;
  const isBlank = (row) => (getValue(row) ?? "") === "";
  const compareValues = (left, right) => (typeof left === "number" ? left - right : collator.compare(left, right));
  const sign = descending ? -1 : 1;
  const nonBlankRows = rows.filter((row) => !isBlank(row));
  return nonBlankRows
    .sort((left, right) => sign * compareValues(getValue(left), getValue(right)))
    .concat(rows.filter(isBlank));
}

// The columns of the saved CSV files, as pairs of a name and a function from a row to its value.

const listRuleCsvColumns = (getRule) => [
  ["rule", (row) => getRule(row)?.conditions.map((condition) => condition.words).join("; ") || getRule(row)?.words],
  ["guarantee", (row) => getRule(row)?.guarantee],
  ["past_cases", (row) => getRule(row)?.pastCases],
  ["past_share", (row) => getRule(row)?.pastShare],
];

function listAnswerCsvColumns(question) {
  const getAnswer = (record) => record.answers[question.index];
  const prefix = questions.length > 1 ? `${question.titles.question}.` : "";
  const formatForecast = ({ rule, claim }) => (rule?.settled ? rule.words : claim);
  return [
    ["prediction", (record) => getAnswer(record).prediction],
    question.columns.chance && ["probability", (record) => getAnswer(record).chance],
    question.hasDates && [question.titles.date.toLowerCase().replaceAll(" ", "_"), (record) => getAnswer(record).date],
    question.reasonOf && ["forecast", (record) => formatForecast(getAnswer(record))],
    ...(question.reasonOf ? listRuleCsvColumns((record) => getAnswer(record).rule) : []),
  ]
    .filter(Boolean)
    .map(([name, getValue]) => [prefix + name, getValue]);
}

const listCaseCsvColumns = () =>
  [
    ["case", (record) => record.id],
    ["group", (record) => record.answer.group.title],
    ["status", (record) => record.status],
    payload.columns.change && ["change", (record) => record.change],
    ["last_activity", (record) => record.lastActivity],
    ["last_event", (record) => formatEventTime(record.lastEvent)],
    payload.columns.idle && ["idle_for", (record) => record.idle],
    ...questions.flatMap(listAnswerCsvColumns),
    ...fields.map((field) => [field.title, field.getText]),
  ].filter(Boolean);
