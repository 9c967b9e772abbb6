// Types for the JSDoc comments to name. Those of the API are generated from its OpenAPI by `make lint`.

declare const Plotly: any;
declare const SwaggerUIBundle: any;

type Row = (number | null)[];
type Values = Record<string, any>;
type Texts = Record<string, string>;
interface Figure { data: Values[]; layout: Values }

// Views. See lib/dom.js and lib/router.js.
interface VNode { tag: string; attributes: Values; children: Child[] }
type Child = VNode | string | number | null | undefined | false | Child[];
type Attributes<E> = Values & { onrender?: (element: E) => unknown; oncreate?: (element: E) => unknown } & {
  [Type in keyof HTMLElementEventMap as `on${Type}`]?: (event: HTMLElementEventMap[Type] & { currentTarget: E }) => unknown;
};
/** Loads what a page needs, and gives its view. `names` are the named groups of its route. */
type Page = (names: Texts, visit: Visit) => Promise<() => Child>;
/** One stay on a page. What it watches is kept fresh until the stay ends. */
interface Visit { signal: AbortSignal; watch<T>(load: () => Promise<T>, options?: WatchOptions<T>): Promise<Watcher<T>> }
interface WatchOptions<T> { every?: (value: T) => number; initial?: T }
interface Watcher<T> { value: T; refresh: (() => Promise<void>) & { now: () => Promise<void> } }
/** What has been typed into some fields, and what the server found wrong with it. */
interface Form { typed: Texts; problems: Problem[]; change(key: string, text: string): void }

// Requests. See lib/api.js.
type Paths = import("../build/api").paths;
type Routes = { [Path in keyof Paths as Path extends `/api/v1${infer Rest}` ? Rest : never]: Paths[Path] };
type Verb = "get" | "post" | "put" | "patch" | "delete";
type PathOf<V extends Verb> = { [P in keyof Routes]: Routes[P][V] extends { responses: {} } ? P : never }[keyof Routes];
type Operation<V extends Verb, P extends keyof Routes> = NonNullable<Routes[P][V]>;
type Json<Message> = Message extends { content: { "application/json": infer Content } } ? Open<Content> : undefined;
type Given<Group> = [NonNullable<Group>] extends [never] ? unknown : NonNullable<Group>;
type ParamsOf<O> = O extends { parameters: { path?: infer Path; query?: infer Query } } ? Given<Path> & Given<Query> : never;
type BodyOf<O> = O extends { requestBody?: infer Body } ? Partial<Json<Body>> : never;
type ReplyOf<O> = O extends { responses: infer All } ? Json<All[keyof All & (200 | 201 | 202 | 204)]> : never;
/** A route's parameters may be left out only if it needs none. */
type Call<O, More extends unknown[] = []> = {} extends ParamsOf<O> ? [ParamsOf<O>?, ...More] : [ParamsOf<O>, ...More];
type Send<V extends Verb> = <P extends PathOf<V>>(
  path: P, ...rest: Call<Operation<V, P>, [body?: BodyOf<Operation<V, P>>]>
) => Promise<ReplyOf<Operation<V, P>>>;
type Upload = <P extends PathOf<"post">>(
  path: P, params: ParamsOf<Operation<"post", P>> & { name?: string }, file: File, onProgress?: (share: number) => void,
  signal?: AbortSignal,
) => Promise<ReplyOf<Operation<"post", P>>>;
type UrlOf = <P extends keyof Routes>(path: P, ...rest: Call<Operation<P extends PathOf<"get"> ? "get" : "post", P>>) => string;

/** The page reaches options by their names, whichever parts they belong to, so those may hold anything. */
type Open<T> = unknown extends T ? any : { [K in keyof T]: K extends "spec" | "options" ? any : Open<T[K]> };
type Api = Open<import("../build/api").components["schemas"]>;

type Analysis = Api["Analysis"];
type Catalog = Api["Catalog"];
type Choice = Api["Choice"];
type Dataset = Api["Dataset"];
type Difference = Api["Difference"];
type Experiment = Api["Experiment"];
type Glimpse = Api["Glimpse"];
type Inspection = Api["Inspection"];
type Me = Api["Me"];
type Model = Api["Model"];
type ModelJob = Api["ModelJob"];
type ModelSummary = Api["ModelSummary"];
type Neighbour = Api["Neighbour"];
type Part = Api["Part"];
type Plan = Api["Plan"];
type Problem = Api["Problem"];
type Progress = Api["Progress"];
type ReleaseCheck = Api["Report"];
type Result = Api["Result"];
type ResultRow = Api["TableRow"];
type ResultTable = Api["Table"];
type Run = Api["Run"];
type RunSummary = Api["RunSummary"];
type Sample = Api["Sample"];
type Scores = Api["Scores"];
type Status = RunSummary["status"];

// The events, which OpenAPI does not describe.
interface Losses { stage: number; step: number; terms: Record<string, number> }
interface Preview { stage: number; step: number; rows: Record<string, Row> }
interface StoredSample {
  index: number; id: string | null; label: string; radius: number | null; cells: string[] | null; note?: string | null;
  is_mislabelled?: boolean;
}
interface GeneratedSamples { title: string; share: number; count: number; strip: string | null }
interface StoredTask { task: number; count: number; samples: StoredSample[]; strip: string | null; columns: string[] | null }
/** A run's training, as far as its events have reported it. */
interface Training {
  result: Result | null; preview: Preview | null; losses: Losses[]; memory: StoredTask[]; candidates: StoredTask | null;
  generated: GeneratedSamples[]; progress: Progress | null;
}

/** Draws a finished analysis. `ask` shows it again with other options. */
type AnalysisView = (
  analysis: Analysis & { result: Values }, context: { run: Run; catalog: Catalog; ask(options: Values): void },
) => Child;
/** One of a model's tabs. `load` fetches what it shows beside the model, whenever that has been fetched. */
interface ModelTab { needsNoVersion?: boolean; load?(model: Model): Promise<unknown>; view(model: Model): Child }
