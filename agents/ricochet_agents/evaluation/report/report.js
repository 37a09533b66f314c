// Each replay's slider shows the whole line at 0, and then one move at a time.
const pieces = JSON.parse(document.getElementById("pieces").textContent);
const MILLISECONDS_PER_MOVE = 700;

for (const replay of document.querySelectorAll(".replay")) {
  const frames = JSON.parse(replay.dataset.frames);
  const [controls, picture] = replay.querySelectorAll(".controls, .picture");
  const [button, slider, label] = controls.children;
  const overview = picture.innerHTML;
  let timer = null;

  const show = (step) => {
    const [text, lines] = frames[step - 1] ?? ["all moves", null];
    slider.value = step;
    label.textContent = text;
    picture.innerHTML = lines ? lines.map((line) => pieces[line]).join("\n") : overview;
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

  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  button.addEventListener("click", () => {
    if (timer !== null) return pause();
    button.textContent = "Pause";
    timer = setInterval(advance, MILLISECONDS_PER_MOVE);
    advance();
  });
  controls.hidden = false;
  show(0);
}
