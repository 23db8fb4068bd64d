/** One run. `it.h` is the tag of its headings, and `it.ids` has the runs that it can link to. */
export const runTemplate = `<% const { record, problems, answers, failureGroups, phases, commands, replay, h } = it %>
<% const { artifacts, cleanup, usage } = record %>
<% if (h === 'h2') { %><p class="job"><code><%= format.shortened(it.job, 120) %></code> <small><%= format.shortened(it.origin, 80) %></small></p><% } %>

<% for (const problem of problems) { %>
  <%~ include('@problem', { ...problem, h, output: problem.showsOutput && it.output }) %>
<% } %>
<% if (problems.length === 0) { %>
  <p class="calm card"><%= it.calm.why %><% if (it.calm.command) { %> <code class="command"><%= it.calm.command %></code><% } %></p>
<% } %>

<dl class="answers">
  <% for (const { title, tone, text, detail } of answers) { %>
    <div class="card <%= tone %>">
      <dt><%= title %></dt>
      <dd class="answer"><b aria-hidden="true"><%= format.marks[tone] %></b> <%= text %></dd>
      <dd><%= detail %></dd>
    </div>
  <% } %>
</dl>

<dl class="facts">
  <% const facts = [
    ['Backend', record.backend], ['Machine', record.machine], ['Source', record.source], ...Object.entries(record.tags),
    ['Requested', format.moment(record.requestedAt)], ['Last event', format.moment(record.updatedAt)],
  ] %>
  <% for (const [name, value] of facts) { if (value === null) continue %>
    <div><dt><%= name %></dt><dd><%= value %></dd></div>
  <% } %>
  <% for (const [name, id] of [['Retry of', record.retryOf], ['Retried as', it.retry?.runId]]) { if (!id) continue %>
    <div><dt><%= name %></dt><dd><% if (it.ids.has(id)) { %><a href="#run-<%= id %>"><%= id %></a><% } else { %><%= id %><% } %></dd></div>
  <% } %>
</dl>

<% if (phases.length > 1 || (phases.length === 1 && it.job.length > 120)) { %>
  <section class="work phases">
    <<%= h %>>Phases</<%= h %>>
    <div class="card"><%~ include('@list', { items: phases, shown: phases.length, className: 'rows', template: '@work' }) %></div>
  </section>
<% } %>

<% if (commands.length > 0) { %>
  <section class="work commands">
    <<%= h %>><%= format.count(commands.length, 'command') %><%= commands.length > 1 ? ', newest first' : '' %></<%= h %>>
    <div class="card"><%~ include('@list', { items: commands.toReversed(), shown: 12, className: 'rows', template: '@work' }) %></div>
  </section>
<% } %>

<% if (failureGroups.length > 0) { %>
  <section>
    <<%= h %>>Failed calls, newest first, and what resolved them</<%= h %>>
    <div class="card"><% for (const group of failureGroups) { %><%~ include('@failureGroup', group) %><% } %></div>
  </section>
<% } %>

<section>
  <<%= h %>>Resources</<%= h %>>
  <ul class="card rows">
    <% for (const [name, resource] of Object.entries(cleanup.resources)) { %>
      <% const { lifetimeMs } = usage.resources[name] %>
      <li>
        <b><%= name %></b> <%~ include('@status', format.resourceStatus(resource)) %>
        <span><code><%= resource.id ?? resource.name %></code> <small>in <%= resource.scope %><%= resource.instance === null ? '' : ', on ' + resource.instance %></small></span>
        <% const notes = [format.resourceNote(resource, record), format.lastRead(resource), lifetimeMs && 'lived ' + format.duration(lifetimeMs), format.resourceDetail(name, resource)] %>
        <span><%= notes.filter(Boolean).join('; ') %></span>
      </li>
    <% } %>
  </ul>
</section>

<% if (artifacts.items.length > 0 || artifacts.checkpoint) { %>
  <section class="files">
    <<%= h %>>Artifacts</<%= h %>>
    <% const items = artifacts.items.toSorted((a, b) => (a.status === 'collected') - (b.status === 'collected')) %>
    <% if (artifacts.checkpoint) items.unshift({ ...artifacts.checkpoint, path: '(checkpoint)' }) %>
    <div class="card"><%~ include('@list', { items, shown: 12, className: 'rows', template: '@item', isPruned: it.isPruned }) %></div>
  </section>
<% } %>

<section data-replay="<%= replay %>">
  <<%= h %>>Timeline and chart</<%= h %>>
  <noscript>They are drawn by a script, and scripts are turned off.</noscript>
</section>
`;

export const problemTemplate = `<section class="problem card <%= it.tone %>">
  <div>
    <p class="label">What broke</p>
    <<%= it.h %>><b aria-hidden="true"><%= format.marks[it.tone] %></b> <%= it.title %></<%= it.h %>>
    <dl class="evidence">
      <% for (const { label, code, note } of it.evidence) { %>
        <dt><%= label %></dt>
        <dd><% if (code) { %><code><%= code %></code> <% } %><% if (note) { %><span><%= note %></span><% } %></dd>
      <% } %>
    </dl>
  </div>
  <div class="advice">
    <p class="label">What to do</p>
    <% for (const { why, command } of it.advice) { %>
      <p><%= why %><% if (command) { %> <code class="command"><%= command %></code><% } %></p>
    <% } %>
  </div>
  <% if (it.output) { %>
    <div class="output">
      <p class="label"><%= it.output.isCut ? 'The end of its output' : 'Its output' %></p>
      <div tabindex="0"><pre><% for (const line of it.output.lines) { %><%= line %>&#10;<% } %></pre></div>
    </div>
  <% } %>
</section>`;

/** A phase, or a command of a session. */
export const workTemplate = `<% if (it.moment) { %><%~ include('@moment', it.moment) %><% } else { %><b><%= it.name %></b><% } %>
<%~ include('@status', it.status) %> <code><%= it.line %></code> <span><%= it.detail %></span>`;

/** A long list shows its first few items. A browser lays out the rest only when they are opened. */
export const listTemplate = `<% const list = (items) => { %>
  <ul class="<%= it.className %>"><% for (const item of items) { %><li><%~ include(it.template, { ...item, isPruned: it.isPruned }) %></li><% } %></ul>
<% } %>
<% list(it.items.slice(0, it.shown)) %>
<% if (it.items.length > it.shown) { %>
  <details class="more">
    <summary><%= (it.items.length - it.shown).toLocaleString('en') %> more</summary>
    <% list(it.items.slice(it.shown)) %>
  </details>
<% } %>`;

export const itemTemplate = `<code><%= it.path %></code> <%~ include('@status', format.itemStatus(it, it.isPruned)) %>
<span><%= [it.bytes === null ? null : format.size(it.bytes), it.link && 'a link to ' + it.link, it.unchanged && 'unchanged', it.detail].filter(Boolean).join('; ') %></span>
<span><% if (it.sha256 !== null) { %><code>sha256:<%= it.sha256 %></code><% } %></span>`;

export const failureGroupTemplate = `<div class="trouble">
  <b><%= it.region %></b>
  <div><%~ include('@list', { items: it.failures, shown: 5, className: 'failures', template: '@failure' }) %></div>
  <% if (it.resolution) { %>
    <div class="resolution good">
      <p><b>✓ Resolved by</b> <code><%= it.resolution.text %></code></p>
      <p class="meaning"><%= it.resolution.meaning %>.</p>
      <%~ include('@moment', it.resolution) %>
    </div>
  <% } else { %>
    <div class="resolution warn"><p><b>! Not resolved</b></p><p class="meaning">No later event has settled it.</p></div>
  <% } %>
</div>`;

export const failureTemplate = `<p class="bad">
  <b>✗<%= it.moments.length > 1 ? ' ' + format.count(it.moments.length, 'time') : '' %></b> <code><%= it.text %></code>
</p>
<p class="meaning"><%= it.meaning %>.</p>
<%~ include('@list', { items: it.moments, shown: 6, className: 'moments', template: '@moment' }) %>`;

export const momentTemplate = `<button type="button" data-step="<%= it.index %>" title="Go to event <%= it.index + 1 %>"><%= format.elapsed(it.afterMs) %></button>`;
