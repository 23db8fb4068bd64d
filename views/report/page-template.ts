/** The page around the runs. `<%=` escapes; `<%~` is only for other templates, and our own style and script. */
export const pageTemplate = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="<%= it.policy %>">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<% const only = it.runs.length === 1 ? it.runs[0] : undefined %>
<title><%= only ? only.record.runId + ': ' + only.status.text : format.count(it.runs.length, 'run') %> · closeout</title>
<style><%~ it.style %></style>
</head>
<body data-shared="<%= it.shared %>">
<main>
<% if (only) { %>
  <article class="run">
    <header>
      <p class="brand">closeout report</p>
      <h1>Run <code><%= only.record.runId %></code> <%~ include('@status', only.status) %></h1>
    </header>
    <%~ include('@run', { ...only, h: 'h2' }) %>
  </article>
<% } else { %>
  <% const open = it.runs.filter((run) => format.isOpen(run.record)) %>
  <% const closed = it.runs.filter((run) => !format.isOpen(run.record)) %>
  <header class="index">
    <div>
      <p class="brand">closeout report</p>
      <h1><%= format.count(it.runs.length, 'run') %>, <%= open.length.toLocaleString('en') %> open</h1>
    </div>
    <% if (it.runs.length > 0) { %>
      <search>
        <output id="shown" for="filter"></output>
        <input id="filter" type="search" aria-label="Filter the runs" placeholder="Filter by id, status, source or tag">
      </search>
    <% } %>
  </header>
  <% for (const [title, runs] of [['Open', open], ['Closed', closed]]) { if (runs.length === 0) continue %>
    <section>
      <h2><%= title %></h2>
      <% for (const run of runs) { const { runId, requestedAt, backend, source, tags } = run.record %>
        <% const words = [backend, source, ...Object.entries(tags).map((tag) => tag.join('='))].join(' ') %>
        <details class="run" id="run-<%= runId %>" data-words="<%= words %>">
          <summary>
            <code><%= runId %></code> <%~ include('@status', run.status) %>
            <% for (const { title, tone, text } of run.answers) { %>
              <span class="brief <%= tone %>"><small><%= title %></small> <b><%= format.marks[tone] %></b> <%= text %></span>
            <% } %>
            <time datetime="<%= requestedAt %>"><%= format.moment(requestedAt) %></time>
          </summary>
          <div class="body"><%~ include('@run', { ...run, h: 'h3' }) %></div>
        </details>
      <% } %>
    </section>
  <% } %>
<% } %>
</main>
<template id="player">
  <div class="card">
    <div class="lanes"></div>
    <div class="player">
      <div class="controls">
        <button type="button" data-by="-1" aria-label="Previous event">←</button>
        <button type="button" data-by="1" aria-label="Next event">→</button>
        <input type="range" min="1" aria-label="Event">
        <span data-field="count"></span>
        <button type="button" data-failure="next">Next failure</button>
      </div>
      <p class="event"><span data-field="time"></span> <b data-field="region"></b> <code data-field="text"></code></p>
      <p class="meaning"><span data-field="meaning"></span> <span data-field="moves"></span></p>
      <p class="spoken" role="status"></p>
    </div>
    <div class="chart"></div>
    <p class="key">
      Long waits are drawn short, and ✗ is a failed call or a read that settled nothing. In the chart, the filled state
      is the present one, round states are settled, and dashed ones rest until someone acts.
    </p>
    <details class="log"><summary>Every event</summary><pre tabindex="0"></pre></details>
  </div>
</template>
<script><%~ it.script %></script>
</body>
</html>
`;

export const statusTemplate = `<span class="status <%= it.tone %>"><b aria-hidden="true"><%= format.marks[it.tone] %></b> <%= it.text %></span>`;
