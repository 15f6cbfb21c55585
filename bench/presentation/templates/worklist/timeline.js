// The event table of a case. A feature that the rule tests is highlighted and labelled with its condition numbers.

const MAX_UNCOLLAPSED_EVENTS = 16; // a longer case initially shows only its head, tail and highlighted events
const HEAD_EVENT_COUNT = 2;
const TAIL_EVENT_COUNT = 8;

const weekdayFormat = new Intl.DateTimeFormat("en", { weekday: "short", timeZone: "UTC" });
const TIME_FEATURE = { key: "time", title: "Time" };

const formatWeekdayAndTime = (event) => `${weekdayFormat.format(getEventDate(event))} ${formatEventTime(event)}`;
const formatFeature = (feature, event) =>
  feature === TIME_FEATURE ? formatWeekdayAndTime(event) : getColumnValue(feature, event);
const listConditions = (record) => (record.isOpen && record.answer.rule?.conditions) || [];
const listEventIndices = (record) => Array.from({ length: record.length }, (_, index) => record.firstEvent + index);

/** Convert a condition's event position (1 is the first, -1 the latest) to a global event index. */
const resolveEventIndex = ({ event }, record) =>
  event > 0 ? record.firstEvent + event - 1 : record.lastEvent + event + 1;

function isTestedBy(condition, record, feature, event) {
  if ("activity" in condition)
    return feature === activities && getColumnValue(activities, event) === condition.activity;
  return condition.fact === feature.key && (feature.ofCase || event === resolveEventIndex(condition, record));
}

/** Render a value, highlighted if `isTested` accepts a condition of the case's rule. */
function renderValue(record, text, isTested) {
  const numbers = listConditions(record).flatMap((condition, index) => (isTested(condition) ? [index + 1] : []));
  if (!numbers.length) return createElement("bdi", {}, text);
  const badges = numbers.map((number) => createElement("small", { title: `Condition ${number}` }, String(number)));
  return createElement("mark", {}, createElement("bdi", {}, text || "not known"), badges);
}

const renderFeature = (record, feature, event) =>
  renderValue(record, formatFeature(feature, event), (condition) => isTestedBy(condition, record, feature, event));

function renderElapsedTimes(record) {
  const parts = [
    ["Open for ", "age", record.age],
    ["Nothing has happened for ", "idle", record.idle],
    ["Time left to the deadline: ", "time_left", selectedQuestion.hasDeadline && record.answer.leftWords],
  ].flatMap(([label, key, text]) => text && [label, renderValue(record, text, ({ elapsed }) => elapsed === key), ". "]);
  return createElement("p", { class: "muted" }, parts);
}

const isTestedByRule = (record, feature, event) =>
  listConditions(record).some((condition) => isTestedBy(condition, record, feature, event));

/** Select the built-in features, and the attributes that change within the case or are tested at an earlier event. */
function selectTimelineColumns(record) {
  const events = listEventIndices(record);
  const hasChanged = (feature) =>
    listUnique(events.map((event) => getColumnValue(feature, event)).filter(Boolean)).length > 1;
  const isTestedEarlier = (feature) =>
    !feature.ofCase && events.slice(0, -1).some((event) => isTestedByRule(record, feature, event));
  const builtinFeatures = timelines.facts.filter((feature) => !attributes.includes(feature));
  const time = minutes ? [TIME_FEATURE] : [];
  return listUnique([
    ...builtinFeatures,
    ...time,
    ...attributes.filter(isTestedEarlier),
    ...attributes.filter(hasChanged),
  ]);
}

/** Render the latest value of every attribute, starting with those that the rule tests. */
function renderLatestAttributes(record) {
  const testedAttributes = attributes.filter((feature) => isTestedByRule(record, feature, record.lastEvent));
  const presentAttributes = attributes.filter((feature) => getColumnValue(feature, record.lastEvent));
  const entries = listUnique([...testedAttributes, ...presentAttributes]).map((feature) =>
    createElement(
      "li",
      {},
      createElement("bdi", { class: "muted" }, feature.title),
      renderFeature(record, feature, record.lastEvent),
    ),
  );
  return entries.length > 0 && createElement("ul", { class: "attributes", "aria-label": "Latest attributes" }, entries);
}

function selectVisibleEvents(record, columns) {
  const events = listEventIndices(record);
  if (events.length <= MAX_UNCOLLAPSED_EVENTS) return new Set(events);
  const findFirstTestedEvent = (condition) =>
    events.find((event) => columns.some((feature) => isTestedBy(condition, record, feature, event)));
  const headAndTail = [...events.slice(0, HEAD_EVENT_COUNT), ...events.slice(-TAIL_EVENT_COUNT)];
  return new Set([...headAndTail, ...listConditions(record).map(findFirstTestedEvent)]);
}

function renderEventRow(record, columns, event) {
  const position = createElement("td", { class: "muted" }, String(record.eventCount + event - record.lastEvent));
  return createElement(
    "tr",
    {},
    position,
    columns.map((feature) => createElement("td", {}, renderFeature(record, feature, event))),
  );
}

/** Render a placeholder row that expands to `events` when clicked. */
function renderCollapsedRow(record, columns, events) {
  const expandEvents = () => {
    row.closest(".events").focus({ preventScroll: true });
    row.replaceWith(...events.map((event) => renderEventRow(record, columns, event)));
  };
  const expandButton = createButton(
    { class: "link", click: expandEvents },
    `Show ${formatCount(events.length, "more event")}`,
  );
  const row = createElement(
    "tr",
    {},
    createElement("td"),
    createElement("td", { colspan: columns.length }, expandButton),
  );
  return row;
}

function renderEventRows(record, columns) {
  const visibleEvents = selectVisibleEvents(record, columns);
  const rows = [];
  let hiddenEvents = [];
  for (const event of listEventIndices(record)) {
    if (!visibleEvents.has(event)) {
      hiddenEvents.push(event);
      continue;
    }
    if (hiddenEvents.length) rows.push(renderCollapsedRow(record, columns, hiddenEvents));
    rows.push(renderEventRow(record, columns, event));
    hiddenEvents = [];
  }
  return rows;
}

function renderTimeline(record) {
  const columns = selectTimelineColumns(record);
  const headings = ["Event", ...columns.map((feature) => feature.title)].map((title) => createElement("th", {}, title));
  const head = createElement("thead", {}, createElement("tr", {}, headings));
  const events = createElement("table", {}, head, createElement("tbody", {}, renderEventRows(record, columns)));
  return createElement(
    "div",
    {},
    renderLatestAttributes(record),
    createElement("div", { class: "events", tabindex: 0, role: "group", "aria-label": "Timeline" }, events),
    record.length < record.eventCount && createElement("p", { class: "muted" }, "Earlier events are not on this page."),
    record.isOpen && record.idle && renderElapsedTimes(record),
  );
}
