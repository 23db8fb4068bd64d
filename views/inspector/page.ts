import { createHash } from 'node:crypto';
import script from '#inspector-script';

const style = `
:root { color-scheme: light dark; font: 14px system-ui, sans-serif; }
body { display: flex; flex-direction: column; height: 100vh; margin: 0; }
p { margin: 0; padding: 0.4em 0.8em; }
iframe { flex: 1; border: 0; }
section { padding: 1em 0; font-size: 1.15em; }
section:not([hidden]) + iframe { visibility: hidden; }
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
<section role="alert" hidden>
<p>This browser may be offline, or a proxy may block that address.</p>
<p><code>closeout report --html runs.html</code> writes one page that replays stored runs on their charts, and needs no network.</p>
<p>If the viewer is only slow, the charts appear here once it answers.</p>
</section>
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
