// Rendering of the main table, and the event handlers of its controls.

const PAGE_SIZE = 50; // rows
const ID_MATCH_SECTION = { title: "Exact match", hint: "by its id, whatever the filters" };
const OTHER_MATCH_SECTION = { title: "Other matches", hint: "they contain the same text" };
const form = getElement("filters");
const table = getElement("list");
const expandedCases = new Set();

// Stored in the URL fragment: the filters, `question`, `view`, `sort`, `descending` and the last expanded `case`.
let state = {};
let page = 0;
let columns = [];

const isRuleView = () => state.view === "rules" && Boolean(selectedQuestion.reasonOf);
const findSortColumn = () => columns.find((column) => column.name === state.sort);
const applySortOrder = (rows) => (findSortColumn() ? sortRows(rows, findSortColumn(), state.descending) : rows);

/** Return the filtered cases, the rows of the table in order, and a function from a row to its section, if any. */
function listVisibleRows() {
  const idMatches = new Set(state.search ? findCasesById(state.search) : []);
  const others = filterCases(state).filter((record) => !idMatches.has(record));
  const records = [...idMatches, ...others];
  if (isRuleView()) return { records, rows: applySortOrder(countCasesByRule(records)), getSection: () => null };
  const getSection = (record) => {
    if (idMatches.size) return idMatches.has(record) ? ID_MATCH_SECTION : OTHER_MATCH_SECTION;
    return findSortColumn() ? null : record.answer.group;
  };
  return { records, rows: [...idMatches, ...applySortOrder(others)], getSection };
}

function saveStateToUrl() {
  const parameters = Object.entries(state).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(parameters)}`);
}

/** Select the question of `newState`, and drop filter values that it does not have, as from a link to an older list. */
function setState(newState) {
  state = newState;
  page = 0;
  const defaultQuestion = questions.find((question) => question.hasDeadline) ?? questions[0];
  const question = questions.find(({ index }) => String(index) === state.question) ?? defaultQuestion;
  if (question !== selectedQuestion) {
    selectQuestion(question.index);
    filters = createFilters();
    getElement("filter-panel").replaceChildren(...filters.filter((filter) => !filter.isHidden).map(renderFilterControl));
  }
  for (const { name, choices } of listActiveFilters(state)) if (choices?.includes(state[name]) === false) state[name] = "";
  columns = isRuleView() ? listRuleColumns() : listCaseColumns();
}

function updateState(changes) {
  setState({ ...state, case: "", ...changes });
  renderPage();
  saveStateToUrl();
}

/** Update the state and add a history entry, so that the Back button restores the previous state. */
function navigateToState(changes) {
  history.pushState(null, "", location.href);
  updateState({ sort: "", descending: "", ...changes });
}

const getCellClass = (column) => [column.name, column.kind, column.isNumeric && "number"].filter(Boolean).join(" ");

function renderHeaderCell(column) {
  const isSorted = state.sort === column.name;
  const toggleSort = () => {
    const descending = isSorted ? !state.descending : column.isNumeric && column.name !== "left";
    updateState({ sort: column.name, descending: descending ? "yes" : "" });
    table.querySelector(`th.${column.name} button`).focus();
  };
  const direction = state.descending ? "descending" : "ascending";
  const attributes = { class: getCellClass(column), scope: "col", "aria-sort": isSorted ? direction : undefined };
  return createElement("th", attributes, createButton({ click: toggleSort }, column.title));
}

/** Render a row. The narrow layout has no header, so an ambiguous cell carries its column title in data-label. */
function renderTableRow(row, onClick) {
  const cells = columns.map((column) => {
    const label = column.hasLabel ? column.title : undefined;
    return createElement("td", { class: getCellClass(column), "data-label": label }, column.render(row));
  });
  const handleClick = (event) => {
    const isSelectingText = !event.target.closest("button") && !getSelection().isCollapsed;
    if (!isSelectingText) onClick();
  };
  return createElement("tr", { class: "row clickable", click: handleClick }, cells);
}

function renderCaseRows(record) {
  const row = renderTableRow(record, () => {
    const wasExpanded = expandedCases.delete(record);
    if (wasExpanded) {
      row.nextSibling.remove();
    } else {
      expandedCases.add(record);
      row.after(renderDetailRow(record, columns.length));
    }
    row.querySelector("button").ariaExpanded = !wasExpanded;
    state.case = wasExpanded ? "" : record.id;
    saveStateToUrl();
  });
  row.querySelector("button").ariaExpanded = expandedCases.has(record);
  return expandedCases.has(record) ? [row, renderDetailRow(record, columns.length)] : [row];
}

function renderRuleRow(row) {
  return renderTableRow(row, () => {
    navigateToState({ view: "", rule: row.rule.key });
    getElement("show-cases").focus();
  });
}

function renderSectionRow({ key, title, hint }, count) {
  const heading = [`${title} (${formatInteger(count)}) `, createElement("small", {}, hint)];
  const cell = createElement("th", { colspan: columns.length, scope: "colgroup" }, heading);
  return createElement("tr", { class: "section", "data-group": key }, cell);
}

function renderTableBody(rows, visibleRows, getSection) {
  if (!rows.length) {
    const message = listActiveFilters(state).length ? "Nothing matches." : "No case is open.";
    return createElement("tr", {}, createElement("td", { colspan: columns.length, class: "empty" }, message));
  }
  if (isRuleView()) return visibleRows.map(renderRuleRow);
  const sections = Map.groupBy(rows, getSection);
  return [...Map.groupBy(visibleRows, getSection)].flatMap(([section, records]) => [
    section && renderSectionRow(section, sections.get(section).length),
    ...records.flatMap(renderCaseRows),
  ]);
}

function renderFilterControl({ name, title, type }) {
  const control = type ? createElement("input", { name, type, step: "any" }) : createElement("select", { name });
  return createElement("label", {}, createElement("bdi", {}, title), control);
}

/** Render a button for each choice of the filter `name`. It toggles that choice. */
function renderChoiceButtons(containerId, name, renderLabel) {
  const filter = getFilter(name);
  const getCount = countChoices(filter, state);
  const buttons = filter.choices.map((choice) => {
    const toggleChoice = () => {
      updateState({ [name]: state[name] === choice ? "" : choice });
      getElement(containerId).children[filter.choices.indexOf(choice)].focus();
    };
    const count = getCount(choice);
    const attributes = { [`data-${name}`]: choice, "aria-pressed": state[name] === choice, click: toggleChoice };
    const button = createButton(attributes, createElement("b", {}, formatInteger(count)), " ", renderLabel(choice));
    button.classList.toggle("zero", count === 0);
    return button;
  });
  getElement(containerId).replaceChildren(...buttons);
}

function renderFilters() {
  renderChoiceButtons("groups", "group", (key) => {
    const { title, hint } = selectedQuestion.groups.find((group) => group.key === key);
    return [createElement("span", {}, title), createElement("small", { class: "wide-only" }, hint)];
  });
  renderChoiceButtons("changes", "change", (change) => change);
  for (const control of form.querySelectorAll("[name]")) {
    const filter = getFilter(control.name);
    const value = state[filter.name] ?? "";
    if (filter.choices && !getElement("filter-panel").hidden) {
      const getCount = countChoices(filter, state);
      const choices = filter.choices.filter((choice) => choice === value || getCount(choice));
      const options = choices.map((choice) => new Option(`${choice} (${formatInteger(getCount(choice))})`, choice));
      control.replaceChildren(new Option("All", ""), ...options);
    }
    if (control.value !== value) control.value = value; // an unconditional assignment would move the caret
  }
  getElement("clear").hidden = !listActiveFilters(state).length;
}

function formatSummary() {
  const filterTexts = listActiveFilters(state).map(
    ({ name, title, formatValue = String }) => `${title}: ${formatValue(state[name])}`,
  );
  const defaultOrder = isRuleView() ? "Commonest first" : selectedQuestion.order;
  return [...filterTexts, findSortColumn() ? `Sorted by "${findSortColumn().title}"` : defaultOrder].join(" · ");
}

function renderPager(rowCount) {
  const first = page * PAGE_SIZE + 1;
  const last = Math.min((page + 1) * PAGE_SIZE, rowCount);
  getElement("pager").hidden = rowCount <= PAGE_SIZE;
  getElement("page-range").textContent =
    `${formatInteger(first)} to ${formatInteger(last)} of ${formatInteger(rowCount)}`;
  getElement("previous").disabled = page === 0;
  getElement("next").disabled = last === rowCount;
}

function renderPage({ includeAllPages = false } = {}) {
  const { records, rows, getSection } = listVisibleRows();
  const visibleRows = includeAllPages ? rows : rows.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  table.tHead.replaceChildren(createElement("tr", {}, columns.map(renderHeaderCell)));
  table.tBodies[0].replaceWith(createElement("tbody", {}, renderTableBody(rows, visibleRows, getSection)));
  const noun = records.every((record) => record.isOpen) && records.length ? "open case" : "case";
  getElement("show-cases").textContent = formatCount(records.length, noun);
  getElement("show-rules").textContent = `${formatCount(countCasesByRule(records).length, "rule")} behind them`;
  getElement("show-rules").hidden = !selectedQuestion.reasonOf;
  getElement("show-cases").ariaPressed = !isRuleView();
  getElement("show-rules").ariaPressed = isRuleView();
  getElement("summary").textContent = formatSummary();
  getElement("summary").classList.toggle("wide-only", !listActiveFilters(state).length);
  renderFilters();
  renderPager(rows.length);
}

function changePage(step) {
  page += step;
  renderPage();
  getElement("worklist").scrollIntoView();
  table.querySelector("tbody button").focus({ preventScroll: true });
}

function showLinkedCase(record) {
  if (!listVisibleRows().rows.includes(record))
    setState({ question: state.question, case: record.id, search: record.isOpen ? "" : record.id });
  const index = listVisibleRows().rows.indexOf(record);
  page = Math.floor(index / PAGE_SIZE);
  expandedCases.add(record);
  renderPage();
  const row = table.querySelectorAll("tr.row")[index % PAGE_SIZE];
  row.querySelector("button").focus({ preventScroll: true });
  row.scrollIntoView();
}

function loadStateFromUrl() {
  setState(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  const linkedRecord = cases.find((record) => record.id === state.case);
  if (linkedRecord) return showLinkedCase(linkedRecord);
  renderPage();
  if (state.case) {
    getElement("summary").textContent = `"${state.case}" is not in this export.`;
    getElement("summary").classList.remove("wide-only");
  }
  if (state.rule) getElement("worklist").scrollIntoView();
}

function saveVisibleRows() {
  const { rows } = listVisibleRows();
  if (!isRuleView()) return saveAsCsv("worklist.csv", listCaseCsvColumns(), rows);
  const countColumns = [
    ["cases", ({ count }) => count],
    ["prediction", ({ rule }) => rule.prediction],
  ];
  saveAsCsv("rules.csv", [...countColumns, ...listRuleCsvColumns(({ rule }) => rule)], rows);
}

function toggleFilterPanel() {
  const isHidden = getElement("filter-panel").toggleAttribute("hidden");
  getElement("toggle-filters").ariaExpanded = !isHidden;
  renderFilters();
}

function initializePage() {
  const clearFilters = (names) => Object.fromEntries(names.map((name) => [name, ""]));
  const questionFilterNames = ["group", "rule", "prediction", "guarantee", "certainty-from", "certainty-to"];
  addQuestionListener((index) =>
    navigateToState({ ...clearFilters([...questionFilterNames, "date-from", "date-to"]), question: String(index) }),
  );
  form.addEventListener("input", ({ target }) => updateState({ [target.name]: target.value }));
  form.addEventListener("submit", (event) => event.preventDefault());
  getElement("toggle-filters").addEventListener("click", toggleFilterPanel);
  getElement("clear").addEventListener("click", () => {
    updateState(clearFilters(filters.map((filter) => filter.name)));
    getElement(isRuleView() ? "show-rules" : "show-cases").focus();
  });
  getElement("show-cases").addEventListener("click", () => navigateToState({ view: "" }));
  getElement("show-rules").addEventListener("click", () => navigateToState({ view: "rules", rule: "" }));
  getElement("save").addEventListener("click", saveVisibleRows);
  getElement("previous").addEventListener("click", () => changePage(-1));
  getElement("next").addEventListener("click", () => changePage(1));
  addEventListener("hashchange", loadStateFromUrl);
  addEventListener("beforeprint", () => renderPage({ includeAllPages: true }));
  addEventListener("afterprint", () => renderPage());

  getElement("loading").remove();
  getElement("worklist").hidden = false;
  loadStateFromUrl();
}

initializePage();
