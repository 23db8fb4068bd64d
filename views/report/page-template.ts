/** The page around the runs. `<%=` escapes; `<%~` is only for other templates, and our own style and script. */
export const pageTemplate = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="<%= it.policy %>">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<% const only = it.runs.length === 1 && it.damaged.length + it.olderRuns === 0 ? it.runs[0] : undefined %>
<% const total = format.count(it.runs.length + it.damaged.length, 'run') %>
<title><%= only ? only.record.runId + ': ' + only.status.text : total %> · closeout</title>
<style><%~ it.style %></style>
</head>
<body data-shared="<%= it.shared %>">
<main>
<p class="brand">
  <b>closeout report</b> written at <time datetime="<%= it.writtenAt %>"><%= format.moment(it.writtenAt) %></time>
</p>
<% if (only) { %>
  <article class="run">
    <h1>Run <code><%= only.record.runId %></code> <%~ include('@status', only.status) %></h1>
    <%~ include('@run', { ...only, h: 'h2', ids: new Set() }) %>
  </article>
<% } else { %>
  <%~ include('@index', { ...it, total }) %>
<% } %>
</main>
<template id="player">
  <div class="card replay" tabindex="-1">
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

/** The list of runs. A damaged run has a row too, so that no count leaves it out. */
export const indexTemplate = `<% const ids = new Set(it.runs.map((run) => run.record.runId)) %>
<% const damaged = it.damaged.map((run) => ({ ...run, group: run.open ? 0 : 2, states: run.open ? ['damaged', 'open', 'stuck'] : ['damaged', 'closed'] })) %>
<% const rows = [...damaged, ...it.runs] %>
<% const having = (word) => rows.filter((row) => row.states.includes(word)).length.toLocaleString('en') %>
<header class="index">
  <h1>
    <%= it.total %>, <%= having('open') %> open
    <% if (having('stuck') !== '0') { %><%~ include('@status', { tone: 'warn', text: having('stuck') + ' stuck' }) %><% } %>
  </h1>
  <% if (it.olderRuns > 0) { %>
    <p class="left-out"><%= format.count(it.olderRuns, 'older closed run') %> <%= it.olderRuns === 1 ? 'is' : 'are' %> left out. A higher <code>--limit</code> shows more.</p>
  <% } %>
  <% if (rows.length > 0) { %>
    <search>
      <input id="filter" type="search" aria-label="Filter the runs" placeholder="Filter by state, job, cause, id or tag" data-keywords="<%= it.keywords.join(' ') %>">
      <% for (const word of ['stuck', 'open', 'failed', 'timeout', 'cancelled', 'damaged', 'complete']) { if (having(word) === '0') continue %>
        <button type="button" data-filter="<%= word %>" aria-pressed="false"><%= word %> <b><%= having(word) %></b></button>
      <% } %>
      <output id="shown" for="filter"></output>
    </search>
  <% } %>
</header>
<% for (const [group, title] of ['Stuck: these need someone', 'Under way', 'Closed'].entries()) { %>
  <% const members = rows.filter((row) => row.group === group); if (members.length === 0) continue %>
  <section class="group">
    <h2><%= title %></h2>
    <% if (group === 0 && it.cleanupAll) { %>
      <p class="all-stuck">Open a row for its own steps, or try them all again with <code class="command"><%= it.cleanupAll %></code></p>
    <% } %>
    <% for (const run of members) { const runId = run.record?.runId ?? run.runId %>
      <details class="run" id="run-<%= runId %>" data-states="<%= run.states.join(' ') %>" data-words="<%= run.words ?? '' %>">
        <% if (run.record) { const [problem] = run.problems, cause = problem?.evidence.find(({ isCause }) => isCause) %>
          <summary>
            <code><%= runId %></code> <%~ include('@status', run.status) %>
            <span class="about-run">
              <code><%= format.shortened(run.job, 120) %></code> <small><%= format.shortened(run.origin, 80) %></small>
              <% if (problem) { %>
                <span class="reason <%= problem.tone %>"><b><%= problem.title %></b><% if (cause) { %>: <%= format.shortened(cause.code, 140) %><% } %><%= run.problems.length > 1 ? ' (and ' + (run.problems.length - 1) + ' more)' : '' %><%= run.retry ? '. It was retried' : '' %></span>
              <% } %>
            </span>
            <time datetime="<%= run.record.requestedAt %>"><%= format.moment(run.record.requestedAt) %></time>
          </summary>
          <div class="body"><%~ include('@run', { ...run, h: 'h3', ids }) %></div>
        <% } else { %>
          <% const title = run.open ? 'Its log cannot be read, and its resources may still exist' : 'Its log cannot be read' %>
          <summary>
            <code><%= runId %></code> <%~ include('@status', { tone: 'bad', text: 'damaged' }) %>
            <span class="about-run"><span class="reason bad"><b><%= title %></b></span></span>
          </summary>
          <% const advice = [{ why: 'See how far the damage goes.', command: it.audit }] %>
          <div class="body"><%~ include('@problem', { tone: 'bad', title, evidence: [{ label: 'Cause', code: run.message }], advice, h: 'h3' }) %></div>
        <% } %>
      </details>
    <% } %>
  </section>
<% } %>`;

export const statusTemplate = `<span class="status <%= it.tone %>"><b aria-hidden="true"><%= format.marks[it.tone] %></b> <%= it.text %></span>`;
