// Decoding of the payload into one record per case. The template concatenates the scripts into one module.

const payload = await unpackJson(getElement("data").textContent);
const { questions, timelines } = payload;

const getColumnValue = (column, row) => column.values[column.index[row]];
const listUnique = (values) => [...new Set(values)];
const activities = timelines.facts.find((feature) => feature.key === "activity");
const attributes = timelines.facts.filter((feature) => feature.key.startsWith("attribute:"));

// Minutes since 1970 in the log's local time. They are formatted as UTC, so the browser's time zone has no effect.
let cumulativeMinutes = 0;
const minutes = timelines.minuteSteps?.map((step) => (cumulativeMinutes += step));
const getEventDate = (event) => new Date(minutes[event] * 60_000);
const formatEventTime = (event) => (minutes ? getEventDate(event).toISOString().slice(0, 16).replace("T", " ") : "");

/** The kept columns, then the latest value of each attribute that is not also a kept column. */
const keptFields = payload.keptColumns.map((column) => ({
  ...column,
  getText: (record) => getColumnValue(column, record.row),
}));
const fields = keptFields.concat(
  attributes
    .filter((feature) => !keptFields.some((field) => field.title === feature.title))
    .map((feature) => ({ ...feature, getText: (record) => getColumnValue(feature, record.lastEvent) })),
);

function readRow(columns, row) {
  const values = {};
  for (const name in columns) values[name] = getColumnValue(columns[name], row);
  return values;
}

function readAnswer(question, row) {
  const answer = readRow(question.columns, row);
  const rule = question.reasons[question.reasonOf?.[row]];
  answer.rule = rule;
  answer.prediction = rule?.prediction ?? answer.path ?? "";
  answer.group = question.groups[question.groupOf[row]];
  // A remaining-time prediction has no probability, so the rule's historical hit rate replaces it.
  answer.certainty = rule?.settled ? null : (answer.chance ?? rule?.pastShare ?? null);
  answer.certaintyText = rule?.settled ? "" : (answer.chanceWords ?? rule?.pastShareWords ?? "");
  return answer;
}

function readCases() {
  let eventOffset = 0;
  return timelines.lengths.map((length, row) => {
    const record = readRow(payload.columns, row);
    Object.assign(record, { row, length, firstEvent: eventOffset, lastEvent: eventOffset + length - 1 });
    eventOffset += length;
    record.isOpen = record.status === "running" || record.status === "overdue";
    record.lastActivity = getColumnValue(activities, record.lastEvent);
    record.answers = questions.map((question) => readAnswer(question, row));
    return record;
  });
}

const cases = readCases();
const openCases = cases.filter((record) => record.isOpen);
for (const [index, question] of questions.entries()) {
  question.index = index;
  question.hasDates = question.columns.date?.values.some(Boolean) ?? false;
  question.reasons.forEach((rule, ruleIndex) => (rule.key = String(ruleIndex + 1)));
}

/** The selected question groups and orders the list. `record.answer` is a case's answer to it. */
let selectedQuestion;

function selectQuestion(index) {
  selectedQuestion = questions[index];
  for (const record of cases) record.answer = record.answers[index];
  for (const records of [cases, openCases])
    records.sort((left, right) => selectedQuestion.ranks[left.row] - selectedQuestion.ranks[right.row]);
  showQuestion(index);
}
