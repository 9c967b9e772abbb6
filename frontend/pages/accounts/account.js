// One's own password and tokens; and for an administrator, the users and the record.
import { showAgain } from "../../lib/address.js";
import { get, request } from "../../lib/api.js";
import { forgetCaller, knowCaller } from "../../lib/session.js";
import { card, commandBox, notice, select, setTitle, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { fill, h } from "../../lib/dom.js";
import { capitalised, when } from "../../lib/format.js";

const PAGE = 50;
const ROLES = { viewer: "Viewer", member: "Member", administrator: "Administrator" };

/** @param {string} key @param {string} label @param {Values} [more] @returns {[HTMLElement, HTMLInputElement]} */
function entry(key, label, more = {}) {
  const input = h("input", { required: true, autocomplete: "off", ...more });
  return [
    h(
      "div",
      { class: "field", "data-key": key },
      h("label", { class: "field" }, label, input),
      h("p", { class: "problem" }),
    ),
    input,
  ];
}
const NEW_PASSWORD = { type: "password", autocomplete: "new-password" };

/** @type {Mount} */
export async function mountAccount(root, params, signal) {
  setTitle("Accounts");
  forgetCaller(); // An administrator may have changed the role.
  const me = await knowCaller();
  const [isAdministrator, offset] = [me.role === "administrator", Math.max(0, parseInt(params.offset) || 0)];
  const [feedback, content] = [h("div", { class: "stack" }), h("div", { class: "stack" })];

  async function show() {
    /** @type {[Token[], User[] | false, {items: Action[], total: number} | false]} */
    const [tokens, users, record] = await Promise.all([
      get("/tokens"),
      isAdministrator && get("/users"),
      isAdministrator && get(`/record?limit=${PAGE}&offset=${offset}`),
    ]);
    if (signal.aborted) return;
    fill(
      content,
      me.has_logged_in && tokensCard(tokens),
      users && usersCard(users),
      record && recordCard(record, offset),
    );
  }

  /** @param {() => Promise<unknown>} action */
  async function act(action) {
    fill(feedback);
    await action().catch((error) => fill(feedback, notice("error", error.message)));
    await show();
  }

  /** @param {string} text @param {string} name @param {string} consequence @param {string} path */
  function removeButton(text, name, consequence, path) {
    const onclick = async () =>
      (await confirmed(`${text} ${name}?`, consequence, text)) && act(() => request("DELETE", path));
    return h("button", { class: "small danger", "aria-label": `${text} ${name}`, onclick }, text);
  }

  /** @param {Token[]} tokens */
  function tokensCard(tokens) {
    const rows = tokens.map(({ id, name, user, model_id, created_at, expires_at }) =>
      tableRow([
        name,
        user ?? "The server's token",
        model_id ? h("a", { href: `#/models/${model_id}` }, "Only calls one model") : "All that its user can",
        when(created_at),
        expires_at ? when(expires_at) : "Never",
        removeButton("Revoke", name, "Whatever uses it is refused from then on.", `/tokens/${id}`),
      ]),
    );
    return card(
      {
        title: "API tokens",
        id: "tokens",
        note: "For scripts, as RETENTIA_TOKEN or Authorization: Bearer.",
        tools: h("button", { onclick: () => act(tokenDialog) }, "New token"),
      },
      rows.length > 0 && table(["Name", "User", "Can do", "Made", "Expires", "Revoke"], rows),
    );
  }

  async function tokenDialog() {
    /** @type {ModelSummary[]} */
    const models = (await get("/models?limit=200")).items;
    const scopes = {
      "": "All that I can",
      ...Object.fromEntries(models.map(({ id, name }) => [id, `Only call ${name}`])),
    };
    const [[nameField, name], [daysField, days]] = [
      entry("name", "Name"),
      entry("days", "Days until it expires", { required: false, placeholder: "Never" }),
    ];
    let model = "";
    async function send() {
      const { secret } = await request("POST", "/tokens", {
        name: name.value,
        model_id: model || null,
        days: days.value || null,
      });
      fill(
        feedback,
        card(
          { title: `The token ${name.value}`, id: "secret", note: "Copy it now. It is not shown again." },
          commandBox(secret),
        ),
      );
      await show();
    }
    formDialog(
      { title: "New token", note: "Only its hash is kept.", action: "Create" },
      send,
      h("div", { class: "fields" }, nameField, daysField),
      select("It can do", scopes, "", (id) => (model = id)),
    );
  }

  /** @param {User[]} users */
  function usersCard(users) {
    const rows = users.map(({ name, role, created_at }) => {
      const path = `/users/${encodeURIComponent(name)}`;
      return tableRow([
        name,
        select("Role", ROLES, role, (role) => act(() => request("PATCH", path, { role }))),
        when(created_at),
        h(
          "div",
          { class: "actions" },
          h("button", { class: "small", onclick: () => passwordDialog(name) }, "Set password"),
          removeButton("Remove", name, "Their sessions and tokens end. What they made stays, with no owner.", path),
        ),
      ]);
    });
    const note = me.has_logged_in
      ? "A viewer looks, a member also changes what they own, and an administrator anything."
      : "This server needs no login. From its first user on, it does.";
    return card(
      { title: "Users", id: "users", note, tools: h("button", { onclick: userDialog }, "New user") },
      rows.length > 0 && table(["Name", "Role", "Made", "Change"], rows),
    );
  }

  function userDialog() {
    const [[nameField, name], [passwordField, password]] = [
      entry("name", "Name"),
      entry("password", "Password", NEW_PASSWORD),
    ];
    let role = me.has_logged_in ? "member" : "administrator";
    async function send() {
      const login = { name: name.value, password: password.value };
      await request("POST", "/users", { ...login, role });
      if (!me.has_logged_in) await request("POST", "/login", login);
      showAgain();
    }
    formDialog(
      { title: "New user", note: "They can change the password.", action: "Create" },
      send,
      h("div", { class: "fields" }, nameField, passwordField),
      select("Role", ROLES, role, (chosen) => (role = chosen)),
    );
  }

  /** @param {string} name */
  function passwordDialog(name) {
    const isOwn = name === me.name;
    const [currentField, current] = entry("current", "Current password", {
      type: "password",
      autocomplete: "current-password",
    });
    const [passwordField, password] = entry("password", "New password", NEW_PASSWORD);
    async function send() {
      if (isOwn) await request("PUT", "/me/password", { current: current.value, password: password.value });
      else await request("PATCH", `/users/${encodeURIComponent(name)}`, { password: password.value });
      fill(feedback, notice("info", `The password of ${name} is changed.`));
    }
    formDialog(
      { title: `Password of ${name}`, note: "Other sessions end. Tokens stay.", action: "Save" },
      send,
      h("div", { class: "fields" }, isOwn && currentField, passwordField),
    );
  }

  const signOut = () => request("POST", "/logout").then(showAgain);
  const title = h(
    "div",
    { class: "title" },
    h("h1", {}, me.name || "Accounts"),
    me.has_logged_in && h("span", { class: "pill" }, ROLES[me.role]),
  );
  const actions = [
    me.name && h("button", { onclick: () => passwordDialog(me.name) }, "Change password"),
    me.has_logged_in && h("button", { onclick: signOut }, "Sign out"),
  ];
  await show();
  fill(root, h("header", { class: "heading" }, title, h("div", { class: "actions" }, actions)), feedback, content);
}

/** @param {{items: Action[], total: number}} page @param {number} offset */
function recordCard({ items, total }, offset) {
  const rows = items.map(({ at, user, action, subject }) =>
    tableRow([when(at), user || "–", capitalised(action.replaceAll("_", " ")), subject]),
  );
  return card(
    {
      title: "Record",
      id: "record",
      note: "Who changed what. A dash is the server's token, its command line, or no login.",
    },
    rows.length > 0 && table(["When", "Who", "Did", "To"], rows),
    offset + PAGE < total && h("a", { href: `#/account?offset=${offset + PAGE}` }, "Older"),
  );
}
