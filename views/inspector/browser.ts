// The inspector page's script, which the build bundles. It passes the stream of events on to the viewer's frame.

const frame = document.querySelector('iframe') as HTMLIFrameElement;
const note = document.querySelector('p') as HTMLParagraphElement;
const viewer = new URL(decodeURIComponent(frame.dataset.src ?? ''));
const advice = document.querySelector('section') as HTMLElement;
const patienceMs = 5000;
let stream: EventSource | undefined;

note.textContent = `Waiting for ${viewer.origin}, which draws the charts.`;
// A frame from another origin does not say that it failed to load, so only its silence can show that.
const giveUp = setTimeout(() => {
  note.textContent = `${viewer.origin}, which draws the charts, has not answered.`;
  advice.hidden = false;
}, patienceMs);
// The stream opens only once the viewer listens, and starts again from the top if the viewer reloads.
addEventListener('message', ({ source, origin, data }: MessageEvent<{ readonly type?: unknown } | null>) => {
  if (source !== frame.contentWindow || origin !== viewer.origin || data?.type !== '@statelyai.connected') return;
  clearTimeout(giveUp);
  advice.hidden = true;
  stream?.close();
  stream = new EventSource(`/events${location.search}`);
  stream.onopen = () => {
    note.textContent = 'Connected to closeout.';
  };
  stream.onmessage = ({ data }) => frame.contentWindow?.postMessage(JSON.parse(data), viewer.origin);
  stream.onerror = () => {
    stream?.close();
    note.textContent = 'closeout has stopped sending. What is shown stays until this page is closed.';
  };
});
frame.src = viewer.href;
