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
interface Catalog {
  presets: Choice[]; methods: Choice[]; objectives: Choice[]; sources: (Choice & { own: boolean })[]; data_root: string; schema: Values;
}
interface Plan { problems: Problem[]; name: string | null; runs: { label: string; command: string }[]; curl: string | null }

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
  steps: number; seconds: number; warnings: string[]; spec: Values; provenance: Values;
}
interface Progress {
  activity: string; step: number; total_steps: number; samples_per_second: number | null; seconds_left: number | null;
}
interface Headline { protocol: string; acc: number | null; fgt: number | null; untrained: number | null; warnings: number }
interface RunSummary {
  id: string; experiment_id: string; label: string; method: string; varied: Values; status: Status;
  requested: "pause" | "cancel" | null; waiting_for: string | null; error: string | null;
  progress: Progress | null; headline: Headline | null;
}
interface Run extends RunSummary {
  experiment_name: string; spec: Values; result: Result | null; command: string; disk_bytes: number;
}
interface Experiment { id: string; name: string; status: Status; request: Values; created_at: string; runs: RunSummary[] }
interface TrainingWorker { id: string; host: string; devices: { kind: string; name: string }[]; slots: number; busy: number }

interface Losses { stage: number; step: number; terms: Record<string, number> }
interface Preview { stage: number; step: number; rows: Record<string, Row> }
interface StoredSample { index: number; label: string; radius: number | null; cells: string[] | null }
interface StoredTask { task: number; count: number; samples: StoredSample[]; strip: string | null; columns: string[] | null }

/** All that a run's events have told so far. */
interface RunState {
  result: Result | null; preview: Preview | null; losses: Losses[]; memory: StoredTask[]; progress: Progress | null;
}
interface Figure { data: Values[]; layout: Values }
