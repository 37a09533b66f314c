// A page opened from disk may not start a Worker, and the search runs in one. This runs it in a hidden frame.
// Zensical would otherwise load a script of this name from the web.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(frame).contentWindow;
      // As from a real worker, each message is a copy that comes in a task of its own.
      const channel = new MessageChannel();
      inner.postMessage = (data) => channel.port2.postMessage(data);
      channel.port1.onmessage = (event) => this.onmessage?.(event);
      this.postMessage = (data) => channel.port1.postMessage(data);
      this.terminate = () => frame.remove();
      const script = Object.assign(inner.document.createElement("script"), { src: url });
      script.onload = () => (channel.port2.onmessage = inner.onmessage);
      inner.document.head.append(script);
    }
  };
}
