() => {
  const faults = [];
  const report = (element, fault) => faults.push(`${element.name || element.innerText}: ${fault}`);

  // The brightness, from 0 to 255, of CSS colours that are painted over each other on white.
  const brightness = (...colours) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    for (canvas.fillStyle of ["#fff", ...colours]) canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = canvas.getImageData(0, 0, 1, 1).data;
    return 0.3 * red + 0.59 * green + 0.11 * blue;
  };
  const backgrounds = (element) =>
    element ? [...backgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  const contrast = (element, colour) =>
    Math.abs(brightness(...backgrounds(element), colour) - brightness(...backgrounds(element)));

  const fields = ".lj :is(input:not([type=hidden], [type=checkbox]), textarea, select)";
  for (const field of document.querySelectorAll(fields)) {
    const style = getComputedStyle(field);
    if (field.offsetHeight < 20 || field.offsetWidth < 40) report(field, "too small");
    if (!parseFloat(style.borderTopWidth) || contrast(field, style.borderTopColor) < 15) {
      report(field, "no outline");
    }
    if (contrast(field, style.color) < 80) report(field, "faint text");
  }

  for (const button of document.querySelectorAll(".lj .lj-button")) {
    const box = button.getBoundingClientRect();
    const range = document.createRange();
    range.selectNodeContents(button);
    const text = range.getBoundingClientRect();
    const holds = (outer, inner) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1;
    if (!holds(box, text) || text.top < box.top || text.bottom > box.bottom) report(button, "clipped");
    const frame = (button.closest(".lj-table") ?? document.documentElement).getBoundingClientRect();
    if (!holds(frame, box) || box.right > innerWidth) report(button, "out of view");
    if (contrast(button, getComputedStyle(button).color) < 80) report(button, "faint text");
  }

  for (const box of [document.documentElement, ...document.querySelectorAll(".lj-table")]) {
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`${box.id || box.tagName}: scrolls sideways`);
  }

  // Where a table has lost its head, a bare number or time needs a label of its own.
  for (const cell of document.querySelectorAll(".lj thead + tbody td")) {
    const head = cell.closest("table").tHead.rows[0].cells[cell.cellIndex];
    const labelled = head?.checkVisibility() || getComputedStyle(cell, "::before").content !== "none";
    if (!labelled && /^(in )?\d/.test(cell.innerText.trim())) report(cell, "no label");
  }
  return faults;
}
