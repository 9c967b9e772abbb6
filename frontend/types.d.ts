// The API's shapes, as far as the page uses them, for the JSDoc comments to name. See /docs for the whole.

declare const Plotly: any;
declare const SwaggerUIBundle: any;

type Row = (number | null)[];
type Values = Record<string, any>;
type Status = "queued" | "running" | "paused" | "completed" | "failed" | "cancelled";
type Child = Node | string | number | null | undefined | false | Child[];
type Mount = (root: HTMLElement, params: Record<string, string>, signal: AbortSignal) => Promise<void>;

interface Problem { field: string; message: string }
interface Choice { name: string; title: string; description: string }
interface Part extends Choice { kind: string; options: Values; facts: Values; available: boolean }
interface PluginFailure { plugin: string; file: string | null; line: number | null; message: string }
interface Catalog {
  parts: Part[]; plugin_failures: PluginFailure[];
  presets: Choice[]; methods: Choice[]; objectives: Choice[]; sources: (Choice & { own: boolean })[]; data_root: string; schema: Values;
}
interface Plan { problems: Problem[]; name: string | null; runs: { label: string; command: string }[]; curl: string | null; seconds: number | null; disk: { needed: number; is_complete: boolean; warning: string | null } | null }
interface Study extends Choice { grid: Record<string, unknown[]> }

interface Scores {
  accuracy: Row[]; forgetting: Row[]; acc: number | null; fgt: number | null; acc_by_row: Row; fgt_by_row: Row;
  plasticity: Row; backward_transfer: number | null; forward_transfer: number | null;
  untrained: Row; majority: Row; raw: Row;
}
interface Result extends Scores {
  protocol: string; protocols: Record<string, Scores>; roc_auc: Scores | null; scored_on: string;
  needs_task_identity: boolean; tasks: { name: string; classes: string[]; train: number; test: number }[];
  stages: { learned: number; steps: number }[]; health: { spread: number; effective_rank: number }[];
  memory_quality: { log_determinant: number; coverage: number }[];
  label_free: { retrieval: Scores; drift: Row[]; effective_rank: Row[] } | null; lineage: { after_task: number; changes: Values }[];
  steps: number; seconds: number; warnings: string[]; spec: Values; provenance: Values;
}
interface Progress {
  activity: string; step: number; total_steps: number; samples_per_second: number | null; seconds_left: number | null;
}
interface Headline { protocol: string; acc: number | null; fgt: number | null; untrained: number | null; warnings: number }
interface RunSummary {
  id: string; experiment_id: string; label: string; method: string; varied: Values; status: Status;
  requested: "pause" | "cancel" | null; waiting_for: string | null; error: string | null;
  curating: number | null; forked_after: number | null; progress: Progress | null; headline: Headline | null;
}
interface Run extends RunSummary {
  experiment_name: string; spec: Values; result: Result | null; command: string; disk_bytes: number; checkpoints: number[]; modality: string | null;
  parent: { id: string; label: string } | null; forks: { id: string; label: string }[];
}
interface Experiment { id: string; name: string; status: Status; request: Values; created_at: string; runs: RunSummary[] }
interface TrainingWorker { id: string; host: string; devices: { kind: string; name: string }[]; slots: number; busy: number; plugins: string[]; plugin_failures: PluginFailure[] }

interface Losses { stage: number; step: number; terms: Record<string, number> }
interface Preview { stage: number; step: number; rows: Record<string, Row> }
interface StoredSample { index: number; id: string | null; label: string; radius: number | null; cells: string[] | null }
interface StoredTask { task: number; count: number; samples: StoredSample[]; strip: string | null; columns: string[] | null }

/** All that a run's events have told so far. */
interface RunState {
  result: Result | null; preview: Preview | null; losses: Losses[]; memory: StoredTask[]; candidates: StoredTask | null;
  progress: Progress | null;
}
interface Figure { data: Values[]; layout: Values }

interface Difference { mean: number; low: number | null; high: number | null; n: number }
interface ResultRow {
  id: string; label: string; method: string; options: Values; runs: string[]; n: number;
  acc_mean: number | null; acc_std: number | null; fgt_mean: number | null; fgt_std: number | null;
  seconds_mean: number | null; untrained: number | null; raw: number | null; majority: number | null;
  difference: Difference | null; findings: { against: string; outcome: string; difference: Difference | null }[];
  published: { source: string; acc: number; acc_std: number; fgt: number | null }[];
}
interface ResultTable {
  protocol: string; protocols: string[]; scored_on: string[]; baseline: string; verdict: string | null; rows: ResultRow[];
}

interface Analysis { id: string; options: Values; status: Status; activity: string | null; waiting_for: string | null; error: string | null; result: any }
/** What an analysis's view works with. `ask` shows the analysis again with other options. */
interface Inside { run: Run; catalog: Catalog; signal: AbortSignal; options: Values; ask: (options: Values) => void }

interface Dataset {
  id: string; name: string; kind: string; path: string | null; content_hash: string; files: number; bytes: number;
  runs: number; created_at: string; options: Values; duplicate: boolean;
}
interface Reading { text: string; warns: boolean; other: Values | null; other_title: string | null }
interface NewSamples { source: string; count: number; first: string[] }
interface Inspection {
  samples: number; classes: string[]; class_counts: number[]; tasks: Result["tasks"]; warnings: string[]; readings: Reading[];
  skipped: { path: string; reason: string }[]; columns: Record<string, string> | null; ignored: Record<string, string> | null;
}
interface Glimpse { labels: string[]; strip: string | null; columns: string[] | null; rows: string[][] | null }
