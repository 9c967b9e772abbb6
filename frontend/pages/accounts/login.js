import { request } from "../../lib/api.js";
import { emptyState, setTitle } from "../../ui/components.js";
import { h } from "../../lib/dom.js";

/** @param {() => void} onSuccess */
export function loginForm(onSuccess) {
  setTitle("Log in");
  /** @param {string} label @param {string} type @param {string} autocomplete */
  const input = (label, type, autocomplete) =>
    h("input", { type, autocomplete, placeholder: label, "aria-label": label });
  const [name, password] = [input("Name", "text", "username"), input("Password", "password", "current-password")];
  const token = input("Token", "password", "off");
  const problem = h("p", { class: "problem", role: "alert" });
  const otherwise = h("p", { class: "note" }, "Or the RETENTIA_TOKEN that the server was started with:");
  const form = h(
    "form",
    { class: "login" },
    name,
    password,
    otherwise,
    token,
    h("button", { class: "primary" }, "Log in"),
    problem,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const login = token.value ? { token: token.value } : { name: name.value, password: password.value };
    request("POST", "/login", login).then(onSuccess, (error) => (problem.textContent = error.message));
  });
  return emptyState("Log in", "An administrator of this server can make you an account.", form);
}
