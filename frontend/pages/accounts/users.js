// Users, their roles and their passwords.
import { announce } from "../../lib/action.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";
import { me } from "../../lib/session.js";
import { actionButton, button, card, select, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { field, fields } from "../../ui/form.js";

export const ROLES = { viewer: "Viewer", member: "Member", administrator: "Administrator" };

const asRole = (/** @type {string} */ text) => /** @type {Me["role"]} */ (text);
const secret = (/** @type {string} */ autocomplete) => ({ type: "password", required: true, autocomplete });

/** @param {Api["User"][]} users @param {Form} roles Those that are chosen and not yet saved, by user. */
export function usersCard(users, roles) {
  const rows = users.map((user) => tableRow(cells(user, roles), user.name));
  const note = me().has_logged_in
    ? "A viewer looks, a member also changes what they own, and an administrator anything."
    : "This server needs no login. From its first user on, it does.";
  return card(
    { title: "Users", id: "users", note, tools: button("New user", userDialog) },
    rows.length > 0 && table(["Name", "Role", h("th", { class: "wide-only" }, "Made"), "Change"], rows),
  );
}

/** @param {Api["User"]} user @param {Form} roles */
function cells({ name, role, created_at }, roles) {
  const consequence = "Their sessions and tokens end. What they made stays, with no owner.";
  const remove = async () =>
    (await confirmed(`Remove ${name}?`, consequence, "Remove")) && api.delete("/users/{name}", { name });
  const buttons = [
    button("Set password", () => passwordDialog(name), "small"),
    actionButton("Remove", remove, "small danger", { "aria-label": `Remove ${name}` }),
  ];
  const wanted = asRole(roles.typed[name] || role);
  async function save() {
    const warning = "You then cannot change users or their roles, your own among them.";
    if (name !== me().name || (await confirmed(`Make yourself a ${wanted}?`, warning, "Change my role")))
      await api.patch("/users/{name}", { name }, { role: wanted });
    roles.change(name, "");
  }
  // A menu changes with every arrow key, so it takes a button to mean it.
  const menu = h(
    "div",
    { class: "pills" },
    select(h("span", { class: "unseen" }, "Role"), ROLES, wanted, (chosen) => roles.change(name, chosen)),
    wanted !== role && actionButton("Save", save, "small primary", { "aria-label": `Save the role of ${name}` }),
  );
  return [name, menu, h("td", { class: "wide-only" }, when(created_at)), h("div", { class: "actions" }, buttons)];
}

/** The first user is logged in at once, since from then on the server needs a login. */
function userDialog() {
  const isFirst = !me().has_logged_in;
  /** @param {Texts} typed */
  async function send({ name, password, role }) {
    await api.post("/users", {}, { name, password, role: asRole(role) });
    if (isFirst) await api.post("/login", {}, { name, password });
  }
  const typed = { role: isFirst ? "administrator" : "member" };
  formDialog(
    { title: "New user", about: "They can change the password.", verb: "Create", typed },
    (form) => [
      fields(
        field(form, "name", { input: { required: true } }),
        field(form, "password", { input: secret("new-password") }),
      ),
      select("Role", ROLES, form.typed.role, (role) => form.change("role", role)),
    ],
    send,
  );
}

/** @param {string} name */
export function passwordDialog(name) {
  const isOwn = name === me().name;
  /** @param {Texts} typed */
  async function send({ current, password }) {
    if (isOwn) await api.put("/me/password", {}, { current, password });
    else await api.patch("/users/{name}", { name }, { password });
    announce(`The password of ${name} is changed.`);
  }
  formDialog(
    { title: `Password of ${name}`, about: "Other sessions end. Tokens stay.", verb: "Save" },
    (form) =>
      fields(
        isOwn && field(form, "current", { label: "Current password", input: secret("current-password") }),
        field(form, "password", { label: "New password", input: secret("new-password") }),
      ),
    send,
  );
}
