// A page opened from disk may not start a Worker, and the search runs in one. This runs it in a hidden frame.
// Zensical would otherwise load a script of this name from the web.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(frame).contentWindow;
      inner.postMessage = (data) => this.onmessage?.({ data });
      this.terminate = () => frame.remove();
      const script = Object.assign(inner.document.createElement("script"), { src: url });
      const loaded = new Promise((resolve) => (script.onload = resolve));
      inner.document.head.append(script);
      this.postMessage = (data) => loaded.then(() => inner.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
