/** One run. `it.h` is the tag of its headings. */
export const runTemplate = `<% const { record, answers, failureGroups, commands, replay, h } = it %>
<% const { task, artifacts, cleanup, usage } = record %>
<dl class="facts">
  <% const facts = [
    ['Command', commands], ['Backend', record.backend], ['Source', record.source], ['Retry of', record.retryOf],
    ...Object.entries(record.tags), ['Requested', format.moment(record.requestedAt)],
  ] %>
  <% for (const [name, value] of facts) { if (value === null) continue %>
    <div><dt><%= name %></dt><dd><%= value %></dd></div>
  <% } %>
</dl>

<dl class="answers">
  <% for (const { title, tone, text, detail } of answers) { %>
    <div class="card <%= tone %>">
      <dt><%= title %></dt>
      <dd class="answer"><b aria-hidden="true"><%= format.marks[tone] %></b> <%= text %></dd>
      <dd><%= detail %></dd>
      <% if (title === 'Task' && task.detail !== null) { %><dd><code><%= task.detail %></code></dd><% } %>
    </div>
  <% } %>
</dl>

<section class="next <%= record.next.length > 0 ? 'card warn' : 'quiet' %>">
  <<%= h %>>What to do next</<%= h %>>
  <% if (record.next.length === 0) { %><p><%= format.advice(record) %></p><% } %>
  <% for (const { region, command, why, notBefore } of record.next) { %>
    <p>
      <code class="command"><%= command %></code>
      <span><b><%= region %></b>: <%= why %><%= notBefore ? ', but not before ' + format.moment(notBefore) : '' %></span>
    </p>
  <% } %>
  <% for (const [name, { resting, manualRestore }] of Object.entries(cleanup.resources)) { %>
    <% if (!resting || manualRestore === null) continue %>
    <p><code class="command"><%= manualRestore %></code> <span><b><%= name %></b>: or restore it by hand</span></p>
  <% } %>
</section>

<% if (failureGroups.length > 0) { %>
  <section>
    <<%= h %>>What failed, and what resolved it</<%= h %>>
    <div class="card"><% for (const group of failureGroups) { %><%~ include('@failureGroup', group) %><% } %></div>
  </section>
<% } %>

<section data-replay="<%= replay %>">
  <<%= h %>>Timeline and chart</<%= h %>>
  <noscript>They are drawn by a script, and scripts are turned off.</noscript>
</section>

<section>
  <<%= h %>>Resources</<%= h %>>
  <ul class="card rows">
    <% for (const [name, resource] of Object.entries(cleanup.resources)) { %>
      <% const { lifetimeMs } = usage.resources[name] %>
      <li>
        <b><%= name %></b> <%~ include('@status', format.resourceStatus(resource)) %>
        <span><code><%= resource.id ?? resource.name %></code> <small>in <%= resource.scope %><%= resource.instance === null ? '' : ', on ' + resource.instance %></small></span>
        <% const notes = [format.resourceNote(resource, record), format.lastRead(resource), lifetimeMs && 'lived ' + format.duration(lifetimeMs), resource.detail] %>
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
    <div class="card"><%~ include('@list', { items, shown: 12, className: 'rows', template: '@item' }) %></div>
  </section>
<% } %>
`;

/** A long list shows its first few items. A browser lays out the rest only when they are opened. */
export const listTemplate = `<% const list = (items) => { %>
  <ul class="<%= it.className %>"><% for (const item of items) { %><li><%~ include(it.template, item) %></li><% } %></ul>
<% } %>
<% list(it.items.slice(0, it.shown)) %>
<% if (it.items.length > it.shown) { %>
  <details class="more">
    <summary><%= (it.items.length - it.shown).toLocaleString('en') %> more</summary>
    <% list(it.items.slice(it.shown)) %>
  </details>
<% } %>`;

export const itemTemplate = `<code><%= it.path %></code> <%~ include('@status', format.itemStatus(it)) %>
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
