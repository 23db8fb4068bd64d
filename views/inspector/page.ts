import { createHash } from 'node:crypto';

// The stream opens only once the viewer listens, and starts again from the top if the viewer reloads.
const script = `
const frame = document.querySelector('iframe');
const note = document.querySelector('p');
const viewer = new URL(decodeURIComponent(frame.dataset.src));
let stream;
note.textContent = 'Waiting for ' + viewer.origin + ', which draws the charts.';
addEventListener('message', ({ source, origin, data }) => {
  if (source !== frame.contentWindow || origin !== viewer.origin || data?.type !== '@statelyai.connected') return;
  stream?.close();
  stream = new EventSource('/events' + location.search);
  stream.onopen = () => { note.textContent = 'Connected to closeout.'; };
  stream.onmessage = ({ data }) => frame.contentWindow.postMessage(JSON.parse(data), viewer.origin);
  stream.onerror = () => {
    stream.close();
    note.textContent = 'closeout has stopped sending. What is shown stays until this page is closed.';
  };
});
frame.src = viewer.href;
`;

const style = `
:root { color-scheme: light dark; font: 14px system-ui, sans-serif; }
body { display: flex; flex-direction: column; height: 100vh; margin: 0; }
p { margin: 0; padding: 0.4em 0.8em; }
iframe { flex: 1; border: 0; }
`;

function allow(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** The page that embeds the viewer and hands it the stream, and the policy that lets it do nothing else. */
export function pageFor(viewer: URL): { readonly html: string; readonly policy: string } {
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>closeout inspector</title>
<style>${style}</style>
<p role="status"></p>
<iframe title="Stately inspector" data-src="${encodeURIComponent(viewer.href)}"></iframe>
<script>${script}</script>
</html>
`;
  const policy = [
    "default-src 'none'",
    `script-src ${allow(script)}`,
    `style-src ${allow(style)}`,
    "connect-src 'self'",
    `frame-src ${viewer.origin}`,
    "frame-ancestors 'none'",
  ].join('; ');
  return { html, policy };
}
