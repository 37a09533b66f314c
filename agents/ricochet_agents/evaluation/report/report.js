// Each replay's slider shows the whole line at 0, and then one move at a time.
const pieces = JSON.parse(document.getElementById("pieces").textContent);
document.getElementById("no-scripts").remove();
const MILLISECONDS_PER_MOVE = 700;

for (const replay of document.querySelectorAll(".replay")) {
  const frames = JSON.parse(replay.dataset.frames);
  const [controls, picture] = replay.querySelectorAll(".controls, .picture");
  const [button, previous, next, slider, label] = controls.children;
  const boxes = replay.querySelectorAll(".regrets li");
  const overview = picture.innerHTML;
  let timer = null;
  // A single move's picture has no caption. It keeps the room, so that nothing below it moves.
  const { width, height } = picture.firstElementChild.viewBox.baseVal;
  picture.style.aspectRatio = `${width} / ${height}`;

  const show = (step) => {
    const [text, lines] = frames[step - 1] ?? ["all moves", null];
    slider.value = step;
    label.textContent = text;
    picture.innerHTML = lines ? lines.map((line) => pieces[line]).join("\n") : overview;
    previous.disabled = step === 0;
    next.disabled = step === frames.length;
    boxes.forEach((box, index) => box.classList.toggle("shown", index + 1 === step));
  };
  const pause = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };
  const advance = () => {
    show((slider.valueAsNumber % frames.length) + 1);
    if (slider.valueAsNumber === frames.length) pause();
  };
  const jump = (step) => {
    pause();
    show(step);
  };

  slider.addEventListener("input", () => jump(slider.valueAsNumber));
  previous.addEventListener("click", () => jump(slider.valueAsNumber - 1));
  next.addEventListener("click", () => jump(slider.valueAsNumber + 1));
  boxes.forEach((box, index) => box.addEventListener("click", () => jump(index + 1)));
  button.addEventListener("click", () => {
    if (timer !== null) return pause();
    button.textContent = "Pause";
    timer = setInterval(advance, MILLISECONDS_PER_MOVE);
    advance();
  });
  controls.hidden = false;
  show(0);
}
