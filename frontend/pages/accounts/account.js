// One's own password and tokens; and for an administrator, the users and the record.
import { paging } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capitalised, when } from "../../lib/format.js";
import { me } from "../../lib/session.js";
import {
  actionButton,
  button,
  card,
  commandBox,
  heading,
  pager,
  pill,
  setTitle,
  table,
  tableRow,
} from "../../ui/components.js";
import { newForm } from "../../ui/form.js";
import { tokensCard } from "./tokens.js";
import { ROLES, passwordDialog, usersCard } from "./users.js";

const PAGE = 50;

/** @type {Page} */
export async function accountPage(_, visit) {
  setTitle("Accounts");
  const { name, role, has_logged_in } = me();
  const lists = await visit.watch(() =>
    Promise.all([
      api.get("/tokens"),
      role === "administrator" && api.get("/users"),
      role === "administrator" && api.get("/record", paging(PAGE)),
    ]),
  );
  /** The token that has just been made. @type {Api["Token"] | undefined} */
  let issued;
  const roles = newForm(Object.create(null));
  const actions = [
    role === "administrator" && h("a", { class: "button", href: "#/webhooks" }, "Webhooks"),
    name && button("Change password", () => passwordDialog(name)),
    has_logged_in && actionButton("Sign out", () => api.post("/logout")),
  ];
  return () => {
    const [tokens, users, record] = lists.value;
    return [
      heading({ actions }, h("h1", {}, name || "Accounts"), has_logged_in && pill(ROLES[role])),
      issued && tokens.some(({ id }) => id === issued?.id) && secretCard(issued),
      has_logged_in && tokensCard(tokens, (token) => (issued = token)),
      users && usersCard(users, roles),
      record && recordCard(record),
    ];
  };
}

/** @param {Api["Token"]} token */
const secretCard = ({ name, secret }) =>
  card(
    { title: `The token ${name}`, id: "secret", note: "Copy it now. It is not shown again." },
    commandBox(secret ?? ""),
  );

/** @param {Api["Page_Action_"]} page */
function recordCard(page) {
  const rows = page.items.map(({ at, user, action, subject }) =>
    tableRow([when(at), user || "–", capitalised(action.replaceAll("_", " ")), subject]),
  );
  const note = "Who changed what. A dash is the server's token, its command line, or no login.";
  return card(
    { title: "Record", id: "record", note },
    rows.length > 0 && table(["When", "Who", "Did", "To"], rows),
    pager(page),
  );
}
