
// The board. Dragging a card, or pressing a column's number, presses that card's own Move button.
const board = document.getElementById("board");
if (board) {
  const lanes = [...board.querySelectorAll(".lane")];
  const linksOf = (lane) => [...lane.querySelectorAll(".ticket > a")];
  const buttonFor = (card, lane) => lane && card?.querySelector(`[value$=":${lane.dataset.column}"]`);
  let dragged = null;
  const light = (target) => {
    for (const lane of lanes) lane.classList.toggle("target", lane === target);
  };

  for (const hint of document.querySelectorAll("#keys, .lane kbd")) hint.hidden = false;
  for (const card of board.querySelectorAll(".ticket")) card.draggable = true;

  board.addEventListener("dragstart", (event) => {
    dragged = event.target.closest?.(".ticket");
    dragged?.classList.add("dragged");
    event.dataTransfer.effectAllowed = "move";
    event.dataTransfer.setData("text/plain", dragged?.querySelector("a").href ?? "");
  });
  for (const kind of ["dragenter", "dragover"]) {
    board.addEventListener(kind, (event) => {
      const lane = event.target.closest?.(".lane");
      const canDrop = Boolean(buttonFor(dragged, lane));
      if (canDrop) event.preventDefault();
      light(canDrop && lane);
    });
  }
  board.addEventListener("drop", (event) => {
    event.preventDefault();
    buttonFor(dragged, event.target.closest?.(".lane"))?.click();
  });
  board.addEventListener("dragend", () => {
    dragged?.classList.remove("dragged");
    dragged = null;
    light(null);
  });

  board.addEventListener("keydown", (event) => {
    const card = event.target.closest(".ticket");
    if (!card || event.ctrlKey || event.altKey || event.metaKey) return;
    const filled = lanes.filter((lane) => linksOf(lane).length > 0);
    const column = filled.indexOf(card.closest(".lane"));
    const row = linksOf(filled[column]).indexOf(card.querySelector("a"));
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    // By the key's place too, since a Thai layout has letters there.
    const number = /^Digit([1-7])$/.exec(event.code)?.[1] ?? /^[1-7]$/.exec(event.key)?.[0];
    if (step) {
      const links = linksOf(filled[column + step[0]] ?? filled[column]);
      links[Math.max(0, Math.min(row + step[1], links.length - 1))].focus();
    } else if (number) {
      buttonFor(card, lanes[number - 1])?.click();
    } else {
      return;
    }
    event.preventDefault();
  });
}
