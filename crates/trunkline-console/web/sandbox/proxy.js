// Stands between the console and an App. Only the console can frame it, as its policy says.

const RESERVED = "ui/notifications/sandbox-";
const view = document.createElement("iframe");
view.title = "App";
// Without allow-same-origin, an App can reach neither this proxy nor what another App has stored.
view.sandbox.add("allow-scripts", "allow-forms");

addEventListener("message", ({ source, data }) => {
  const isReserved = String(data?.method).startsWith(RESERVED);
  if (source === parent) {
    // A frame whose colour scheme differs from its parent's is drawn on an opaque ground.
    const theme = data.result?.hostContext?.theme ?? data.params?.theme;
    if (theme) document.documentElement.style.colorScheme = theme;
    if (!isReserved) view.contentWindow?.postMessage(data, "*");
    else if (data.method === `${RESERVED}resource-ready`) {
      view.srcdoc = data.params.html;
      document.body.append(view);
    }
  } else if (source === view.contentWindow && !isReserved) parent.postMessage(data, "*");
});

parent.postMessage({ jsonrpc: "2.0", method: `${RESERVED}proxy-ready`, params: {} }, "*");

export {};
