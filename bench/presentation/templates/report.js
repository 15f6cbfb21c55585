// The downloads of the report, and column headers that follow the page's scroll position.

async function downloadFile(name) {
  const files = await unpackJson(document.getElementById("files").textContent);
  const href = URL.createObjectURL(new Blob([files[name]]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

// `position: sticky` has no vertical effect inside a container that scrolls horizontally.
function positionHeaders() {
  const tables = [...document.querySelectorAll("table")];
  const offsets = tables.map((table) => {
    const { top, height } = table.getBoundingClientRect();
    return top < 0 && top + height > 0 ? Math.max(0, Math.min(-top, height - table.tHead.offsetHeight - 1)) : 0;
  });
  tables.forEach((table, index) => (table.tHead.style.translate = `0 ${offsets[index]}px`));
}

for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", () => downloadFile(button.dataset.file));
}
addEventListener("scroll", positionHeaders, { passive: true });
