const element = (id) => document.getElementById(id);

function unfoldAll(open) {
  for (const node of document.querySelectorAll("#tree .scroll details")) node.open = open;
}

function showDialect() {
  for (const block of document.querySelectorAll("[data-dialect]")) {
    block.hidden = block.dataset.dialect !== element("dialect").value;
  }
  element("copy").disabled = !document.querySelector("#sql pre:not([hidden])");
  element("copied").textContent = "";
}

async function copySql() {
  const block = document.querySelector("#sql pre:not([hidden])");
  try {
    await navigator.clipboard.writeText(block.textContent);
    element("copied").textContent = "Copied.";
  } catch {
    // A page in a frame, or served over plain HTTP, may not write to the clipboard.
    getSelection().selectAllChildren(block);
    element("copied").textContent = "Selected: press Ctrl+C or ⌘C.";
  }
}

element("expand").addEventListener("click", () => unfoldAll(true));
element("collapse").addEventListener("click", () => unfoldAll(false));
element("dialect").addEventListener("change", showDialect);
element("copy").addEventListener("click", copySql);
addEventListener("pageshow", showDialect);
