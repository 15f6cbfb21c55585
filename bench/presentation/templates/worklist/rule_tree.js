// Search, folding and CSV export of the rule page. The tree itself is in the HTML.

const searchInput = getElement("filters").elements.search;
const getVisibleTree = () => document.querySelector(".tree:not([hidden])");
const listLeaves = (node, selector = "") => [...node.querySelectorAll(`[data-rule]${selector}`)];
const listMatchingLeaves = (node) => listLeaves(node, ":not([hidden])");
const getPrediction = (leaf) => leaf.closest("[data-prediction]").dataset.prediction;
const listBranches = () => [...getVisibleTree().querySelectorAll(".branch")];
const hasOpenGroup = () => getVisibleTree().querySelector(":scope > .branch[open]") !== null;

function setBranchesOpen(isOpen) {
  for (const branch of listBranches()) branch.open = isOpen;
}

function applySearch() {
  const search = searchInput.value.trim();
  const leaves = listLeaves(getVisibleTree());
  for (const leaf of leaves)
    leaf.hidden = !containsWords(`${leaf.dataset.rule}\n${getPrediction(leaf)}`.toLowerCase(), search);
  for (const branch of listBranches()) {
    const matchCount = listMatchingLeaves(branch).length;
    branch.hidden = matchCount === 0;
    branch.querySelector("small").textContent = formatCount(matchCount, "rule");
    branch.open = search !== "" || !("collapsed" in branch.dataset);
  }
  const matchCount = formatInteger(listMatchingLeaves(getVisibleTree()).length);
  getElement("summary").textContent = search && `${matchCount} of ${formatCount(leaves.length, "rule")}`;
  renderToggleButton();
}

function renderToggleButton() {
  getElement("toggle-groups").hidden = listBranches().length === 0;
  getElement("toggle-groups").textContent = hasOpenGroup() ? "Collapse all" : "Expand all";
}

function saveRules() {
  const columns = [
    ["question", () => getVisibleTree().dataset.spec],
    ["prediction", getPrediction],
    ["rule", (leaf) => leaf.dataset.rule],
    ["past_cases", (leaf) => leaf.dataset.pastCases],
    ["past_share", (leaf) => leaf.dataset.pastShare],
  ];
  saveAsCsv("rules.csv", columns, listMatchingLeaves(getVisibleTree()));
}

function selectQuestion(index) {
  showQuestion(index);
  applySearch();
}

searchInput.addEventListener("input", applySearch);
searchInput.form.addEventListener("submit", (event) => event.preventDefault());
getElement("toggle-groups").addEventListener("click", () => setBranchesOpen(!hasOpenGroup()));
getElement("save").addEventListener("click", saveRules);
document.addEventListener("toggle", renderToggleButton, { capture: true });
addEventListener("beforeprint", () => setBranchesOpen(true));
addQuestionListener(selectQuestion);
selectQuestion(0);
