// Case filters. `state` maps a filter name to its value, like the URL fragment.
//
// A filter has a `name`, a `title` and `isMatch(record, value)`. One with `getChoice` is a menu, one with `type` is an
// input, and one with `isHidden` is not in the filter panel. `findsClosedCases` extends the list beyond the open cases.

const MAX_MENU_CHOICES = 1000;
const MAX_NUMERIC_CHOICES = 12;
const MISSING_CHOICE = "(not known)";
const collator = new Intl.Collator("en", { numeric: true }); // sorts case 9 before case 10

function buildSearchText(record) {
  const answerTexts = record.answers.flatMap((answer) => [answer.prediction, answer.rule?.words]);
  const fieldTexts = fields.map((field) => field.getText(record));
  return [record.id, record.lastActivity, ...answerTexts, ...fieldTexts].join("\n").toLowerCase();
}

/** Return the cases whose ID is `search`. If there are none, "123" also finds "Case 123" and "INC000123". */
function findCasesById(search = "") {
  const query = search.trim().toLowerCase();
  const matches = cases.filter((record) => record.id.toLowerCase() === query);
  const number = query.match(/^#?0*(\d+)$/)?.[1];
  if (matches.length || !number) return matches;
  const pattern = new RegExp(`^\\D*0*${number}\\D*$`);
  return cases.filter((record) => pattern.test(record.id));
}

function createMenuFilter(name, title, getChoice, options = {}) {
  const isMatch = (record, choice) => getChoice(record) === choice;
  const listChoices = () => listUnique(cases.map(getChoice)).filter(Boolean).sort(collator.compare);
  return { name, title, getChoice, isMatch, ...options, choices: options.choices ?? listChoices() };
}

/** Create the two inclusive bounds of a number or a date. A blank value is in no range. */
function createRangeFilters(prefix, title, type, getText) {
  const parse = type === "number" ? Number : (text) => text.slice(0, 10);
  const createBound = (side, isInside) => ({
    name: prefix + side,
    title: `${title} ${side}`,
    type,
    isMatch: (record, bound) => Boolean(getText(record)) && isInside(parse(getText(record)), parse(bound)),
  });
  return [createBound("from", (value, bound) => value >= bound), createBound("to", (value, bound) => value <= bound)];
}

function createFieldFilters({ title, values, isNumeric, getText }) {
  const name = `field:${title}`;
  if (isNumeric && values.length > MAX_NUMERIC_CHOICES) return createRangeFilters(`${name}:`, title, "number", getText);
  if (values.length <= MAX_MENU_CHOICES)
    return createMenuFilter(name, title, (record) => getText(record) || MISSING_CHOICE);
  return { name, title, type: "search", isMatch: (record, text) => containsWords(getText(record).toLowerCase(), text) };
}

/** Order bands from highest to lowest, and activities by name. */
function comparePredictions(left, right) {
  return (right.band ?? -1) - (left.band ?? -1) || left.prediction.localeCompare(right.prediction);
}

function listOpenPredictions() {
  const answers = openCases.map(({ answer }) => answer.rule ?? answer);
  return listUnique(listUnique(answers).sort(comparePredictions).map((answer) => answer.prediction));
}

/** Create the filters of the selected question. */
function createFilters() {
  const { titles, groups, reasons, hasDates } = selectedQuestion;
  const predictions = listOpenPredictions();
  const getGuarantee = ({ answer: { rule } }) => rule && !rule.settled && payload.guarantees[rule.guarantee][0];
  const guaranteeFilter = createMenuFilter("guarantee", "Rule holds", getGuarantee);
  return [
    {
      name: "search",
      title: "Search",
      isMatch: (record, search) => containsWords((record.searchText ??= buildSearchText(record)), search),
      isHidden: true,
      findsClosedCases: true,
    },
    createMenuFilter("group", "Group", ({ answer }) => answer.group.key, {
      choices: groups.map((group) => group.key),
      formatValue: (key) => groups.find((group) => group.key === key).title,
      isHidden: true,
      findsClosedCases: true,
    }),
    createMenuFilter("change", "Change", (record) => record.change, { isHidden: true, findsClosedCases: true }),
    createMenuFilter("rule", "Rule", ({ answer }) => answer.rule?.key, {
      choices: reasons.map((rule) => rule.key),
      formatValue: (key) => reasons[key - 1].words,
      isHidden: true,
    }),
    createMenuFilter("prediction", titles.prediction, ({ answer }) => answer.prediction, {
      choices: predictions,
      isHidden: predictions.length > MAX_MENU_CHOICES,
    }),
    createMenuFilter("status", "Status", (record) => payload.statusLabels[record.status], { findsClosedCases: true }),
    createMenuFilter("activity", "Last activity", (record) => record.lastActivity),
    fields.map(createFieldFilters),
    guaranteeFilter.choices.length > 1 ? guaranteeFilter : [],
    // The bounds apply to the percentage as it is displayed.
    createRangeFilters("certainty-", `${titles.certainty} %`, "number", ({ answer }) =>
      answer.certaintyText.replace("under 1", "0").replace("%", ""),
    ),
    hasDates ? createRangeFilters("date-", titles.date, "date", ({ answer }) => answer.date) : [],
    minutes ? createRangeFilters("", "Last event", "date", (record) => formatEventTime(record.lastEvent)) : [],
  ].flat(2);
}

let filters = [];
const getFilter = (name) => filters.find((filter) => filter.name === name);
const listActiveFilters = (state) => filters.filter((filter) => state[filter.name]);

/** Return the cases that pass the filters of `state`. By default, those are open cases only. */
function filterCases(state, includesClosedCases = false) {
  const active = listActiveFilters(state);
  const records = includesClosedCases || active.some((filter) => filter.findsClosedCases) ? cases : openCases;
  return records.filter((record) => active.every((filter) => filter.isMatch(record, state[filter.name])));
}

/** Return a function from a choice of a menu filter to its number of cases under the other filters. */
function countChoices(filter, state) {
  const groups = Map.groupBy(filterCases({ ...state, [filter.name]: "" }, filter.findsClosedCases), filter.getChoice);
  return (choice) => groups.get(choice)?.length ?? 0;
}
