// Types for the JSDoc comments to name. Those of the API's replies are generated from its OpenAPI by `make lint`.

declare const Plotly: any;
declare const SwaggerUIBundle: any;

type Row = (number | null)[];
type Values = Record<string, any>;
type Child = Node | string | number | null | undefined | false | Child[];
type Mount = (root: HTMLElement, params: Record<string, string>, signal: AbortSignal) => Promise<void>;
interface Figure { data: Values[]; layout: Values }

type Api = import("../build/api").components["schemas"];
/** The page reaches options by their names, whichever parts they belong to, so these fields may hold anything. */
type Open<Reply, Fields extends string> = Omit<Reply, Fields> & Record<Fields, any>;

type Action = Api["Action"];
type Analysis = Open<Api["Analysis"], "options" | "result">;
type Catalog = Open<Omit<Api["Catalog"], "parts">, "schema"> & { parts: Part[] };
type Choice = Api["Choice"];
type Dataset = Api["Dataset"];
type Difference = Api["Difference"];
type Experiment = Api["Experiment"];
type Glimpse = Api["Glimpse"];
type HeldSample = Api["HeldSample"];
type Inspection = Api["Inspection"];
type Me = Api["Me"];
type Model = Open<Api["Model"], "spec">;
type ModelJob = Api["ModelJob"];
type ModelSummary = Api["ModelSummary"];
type Neighbour = Api["Neighbour"];
type NewSamples = Api["NewSamples"];
type Part = Open<Api["Part"], "options" | "facts">;
type Plan = Api["Plan"];
type PluginFailure = Api["PluginFailure"];
type Problem = Api["Problem"];
type Progress = Api["Progress"];
type ReleaseCheck = Api["Report"];
type Result = Open<Api["Result"], "spec">;
type ResultRow = Open<Api["TableRow"], "options">;
type ResultTable = Omit<Api["Table"], "rows"> & { rows: ResultRow[] };
type Run = Open<Api["Run"], "spec">;
type RunSummary = Api["RunSummary"];
type Scores = Api["Scores"];
type Status = RunSummary["status"];
type Study = Api["Study"];
type Token = Api["Token"];
type Trial = Api["TrialRow"];
type TrainingWorker = Api["Worker"];
type User = Api["User"];
type VersionSummary = Api["VersionSummary"];

// The events, which OpenAPI does not describe.
interface Losses { stage: number; step: number; terms: Record<string, number> }
interface Preview { stage: number; step: number; rows: Record<string, Row> }
interface StoredSample {
  index: number; id: string | null; label: string; radius: number | null; cells: string[] | null; note?: string | null;
  is_mislabelled?: boolean;
}
interface GeneratedSamples { title: string; share: number; count: number; strip: string | null }
interface StoredTask { task: number; count: number; samples: StoredSample[]; strip: string | null; columns: string[] | null }

/** All that a run's events have told so far. */
interface RunState {
  result: Result | null; preview: Preview | null; losses: Losses[]; memory: StoredTask[]; candidates: StoredTask | null;
  generated: GeneratedSamples[]; progress: Progress | null;
}
/** What an analysis's view works with. `ask` shows the analysis again with other options. */
interface Inside { run: Run; catalog: Catalog; signal: AbortSignal; options: Values; ask: (options: Values) => void }
/** What a model's tab works with. `act` does something, shows any refusal, and then refreshes. */
interface ModelPage {
  path: string; params: Record<string, string>; signal: AbortSignal; refresh: () => Promise<void>;
  act: (action: () => Promise<unknown>) => Promise<void>;
}
type ModelTab = (page: ModelPage) => { element: HTMLElement; show: (model: Model) => Promise<void> };
