import { action } from "../../lib/action.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { emptyState, errorNotice, note, setTitle } from "../../ui/components.js";
import { control, newForm } from "../../ui/form.js";

/** Once the login is taken, the session's watcher opens the page that the address names. @type {Page} */
export async function loginPage() {
  setTitle("Log in");
  const form = newForm({ name: "", password: "", token: "" });
  /** @type {import("../../lib/api.js").ApiError | undefined} */
  let refusal;
  const onsubmit = action(
    () => api.post("/login", {}, form.typed.token ? { token: form.typed.token } : form.typed),
    (error) => (refusal = error),
  );
  /** @param {string} label @param {string} type @param {string} autocomplete */
  const input = (label, type, autocomplete) =>
    control(form, label.toLowerCase(), { type, autocomplete, placeholder: label, "aria-label": label });
  return () => {
    const content = [
      input("Name", "text", "username"),
      input("Password", "password", "current-password"),
      note("Or its RETENTIA_TOKEN; on your own server with no accounts, what retentia link --token prints:"),
      input("Token", "password", "off"),
      h("button", { class: "primary" }, "Log in"),
      refusal && errorNotice(refusal),
    ];
    const about = "An administrator of this server can make you an account.";
    return emptyState("Log in", about, h("form", { class: "login", onsubmit }, content));
  };
}
