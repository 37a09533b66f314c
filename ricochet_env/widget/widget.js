// The widget's browser half: it draws the model's `_shown`, and sends back what the user asks for.

const ARROWS = ["↑", "→", "↓", "←"];
const KEYS = { ArrowUp: "N", ArrowRight: "E", ArrowDown: "S", ArrowLeft: "W" };
const SHORTCUTS = { u: "undo", Backspace: "undo", n: "step" };

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function board(shown, selected, select) {
  const holder = element("div", { className: "ricochet-board", innerHTML: shown.svg });
  for (const robot of shown.robots) {
    const ring = document.createElementNS("http://www.w3.org/2000/svg", "circle");
    const [cx, cy] = robot.at;
    const attributes = { cx, cy, r: 0.6 * shown.cell, "data-robot": robot.name };
    for (const [name, value] of Object.entries(attributes)) ring.setAttribute(name, value);
    ring.classList.toggle("ricochet-selected", robot.name === selected);
    ring.onclick = () => select(robot.name);
    holder.firstElementChild.append(ring);
  }
  return holder;
}

function percent(chance) {
  return chance > 0 && chance < 0.005 ? "<1%" : `${Math.round(100 * chance)}%`;
}

function moveButton({ move, kind, verdict, chance }, arrow, onclick) {
  const button = element(
    "button",
    { className: `ricochet-move ricochet-${kind}`, disabled: kind === "illegal", title: move, onclick },
    element("b", {}, arrow),
    element("span", {}, verdict),
  );
  let label = `${move} ${verdict}`;
  // What an agent gives to an illegal move is worth seeing too.
  if (chance !== null && (kind !== "illegal" || chance > 0)) {
    const bar = element("i");
    bar.style.width = `${100 * chance}%`;
    button.append(element("span", { className: "ricochet-chance" }, percent(chance)), bar);
    label += ` ${percent(chance)}`;
  }
  button.ariaLabel = label;
  return button;
}

function moveGrid(shown, selected, select, play) {
  const grid = element("div", { className: "ricochet-grid" });
  for (const robot of shown.robots) {
    const name = element("button", { className: "ricochet-robot", title: robot.name }, robot.name);
    name.onclick = () => select(robot.name);
    name.ariaPressed = String(robot.name === selected);
    Object.assign(name.style, { background: robot.color, color: robot.lettering });
    grid.append(name, ...robot.moves.map((each, k) => moveButton(each, ARROWS[k], () => play(each.move))));
  }
  return grid;
}

function controls(shown, send) {
  const button = (title, action, enabled) =>
    element("button", { title, disabled: !enabled, onclick: () => send({ do: action }) }, title);
  const optimum = button("Draw optimum", "optimum", true);
  optimum.ariaPressed = String(shown.draws_optimum);
  return element(
    "div",
    { className: "ricochet-controls" },
    button("Undo", "undo", shown.played.length),
    button("Reset", "reset", shown.played.length),
    button("Optimal move", "step", shown.can_step),
    optimum,
  );
}

function leave(root) {
  document.activeElement.blur();
  root.closest(".jp-Cell")?.focus({ preventScroll: true });
}

// The whole model, of which anywidget hands over only a part.
function ownModel(model) {
  return model.widget_manager?.get_model(model.get("_shown").model_id).catch(() => null);
}

// Python updates the saved picture by its display ID, which JupyterLab forgets when the page is reloaded.
// So where the notebook's outputs are within reach, the picture is kept up to date from here too.
function initialize({ model }) {
  const updateStill = () => {
    const { still, still_class } = model.get("_shown") ?? {};
    if (!still) return;
    for (const { outputs } of model.widget_manager?.context?.model?.cells ?? []) {
      for (let index = 0; index < (outputs?.length ?? 0); index++) {
        const html = String(outputs.get(index).data["text/html"]);
        if (html.includes(still_class) && html !== still["text/html"]) {
          outputs.set(index, { output_type: "display_data", data: still, metadata: {} });
        }
      }
    }
  };
  model.on("change:_shown", updateStill);
  updateStill();

  // JupyterLab tells widgets when their kernel restarts, but not when it is shut down or replaced.
  const disposed = model.widget_manager?.kernel?.disposed;
  const disconnect = async () => {
    const own = await ownModel(model);
    if (own) own.comm_live = false;
  };
  disposed?.connect(disconnect);
  return () => {
    model.off("change:_shown", updateStill);
    disposed?.disconnect(disconnect);
  };
}

// The first state can arrive after the view is asked for.
function firstState(model) {
  return new Promise((resolve) => {
    const look = () => {
      if (!model.get("_shown")?.robots) return;
      model.off("change:_shown", look);
      resolve();
    };
    model.on("change:_shown", look);
    look();
  });
}

async function render({ model, el }) {
  await firstState(model);
  const root = element("div", { className: "ricochet-widget", tabIndex: 0 });
  // Or JupyterLab takes plain keys for itself, and a slip of the finger cuts the cell.
  const keepKeys = (keep) => root.toggleAttribute("data-lm-suppress-shortcuts", keep);
  keepKeys(true);
  // Only the picture in the output just before this one: a copy of the notebook may be open without a kernel.
  const still = model.get("_shown").still_class;
  root.dataset.replaces = still;
  const rule = `:has(+ * [data-replaces="${still}"]) .${still} { display: none !important; }`;
  el.append(element("style", {}, rule), root);
  let selected = model.get("_shown").robots[0].name;
  let live = true;

  const send = (message) => live && model.send(message);
  const select = (name) => {
    selected = name;
    draw();
  };
  const play = (move) => {
    select(move.split(":")[0]);
    send({ do: "play", move });
  };

  function draw() {
    const shown = model.get("_shown");
    const focused = root.contains(document.activeElement) ? document.activeElement.title : null;
    const legend = shown.has_agent ? "; below it, the agent's probability" : "";
    const panel = element(
      "div",
      { className: "ricochet-panel" },
      element("div", { className: "ricochet-status", role: "status" }, shown.status),
      controls(shown, send),
      moveGrid(shown, selected, select, play),
      element("div", { className: "ricochet-notice", role: "alert" }, live ? shown.notice : shown.not_live),
      element("div", { className: "ricochet-played" }, shown.played.join(" ")),
      element(
        "div",
        { className: "ricochet-help" },
        `+2 means two moves more than the best from here${legend}. ` +
          "Keys: a robot's initial, then arrows; u undoes; n makes an optimal move; Escape leaves.",
      ),
    );
    for (const button of live ? [] : panel.querySelectorAll("button")) button.disabled = true;
    root.replaceChildren(board(shown, selected, select), panel);
    if (focused !== null) {
      const again = [...root.querySelectorAll("button:enabled")].find((button) => button.title === focused);
      (again ?? root).focus({ preventScroll: true });
    }
  }

  root.onkeyup = () => keepKeys(true);
  root.onkeydown = (event) => {
    const notebooks = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
    keepKeys(!notebooks);
    if (notebooks) return;
    const robot = model.get("_shown").robots.find(({ name }) => name[0] === event.key.toLowerCase());
    if (robot) select(robot.name);
    else if (event.key in KEYS) play(`${selected}:${KEYS[event.key]}`);
    else if (event.key in SHORTCUTS) send({ do: SHORTCUTS[event.key] });
    else if (event.key === "Escape") leave(root);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  const checkLive = async () => {
    const own = await ownModel(model);
    live = own !== null && own?.comm_live !== false;
    draw();
  };
  model.on("change:_shown", draw);
  model.on("comm_live_update", checkLive);
  draw();
  checkLive();
  return () => {
    model.off("change:_shown", draw);
    model.off("comm_live_update", checkLive);
  };
}

export default { initialize, render };
