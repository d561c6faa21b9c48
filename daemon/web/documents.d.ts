// What the pages read of the API's documents (docs/api.md). Only the type checker sees this file.

type Value = number | string | boolean;
type Values = Record<string, Value>;
type Child = Node | string | null | undefined | false;
type Query = Record<string, string | number | boolean | null | undefined>;

/** Makes a page. Whatever it leaves running stops when `signal` says that the page was left. */
type View = (place: { id: string; query: Record<string, string>; signal: AbortSignal }) => Child[];

interface List<Item> {
  items: Item[];
  next: string | null;
}

interface Device {
  id: string;
  node: string;
  class: string;
  name: string;
  arch: string;
  gpu: boolean;
  emulated: boolean;
  default: boolean;
  memory_bytes: number;
  units: number;
  state: string;
  reason: string | null;
  job: string | null;
  assisting: boolean;
}

interface DeviceClass {
  class: string;
  name: string;
  state: string;
}

interface FleetNode {
  name: string;
  state: string;
  version: string;
  address: string | null;
  devices: number;
  local: boolean;
  started_at: string;
  seen_at: string;
}

interface Caller {
  id: string | null;
  name: string | null;
  role: string;
  project: string;
}

interface DeviceList extends List<Device> {
  unavailable?: { backend: string; reason: string }[];
}

interface Kernel {
  id: string;
  name: string;
  language: string;
  dims: string[];
  source?: string;
  params?: { name: string; kind: string; type: string }[];
  types?: Record<string, string[]>;
  space?: Record<string, Value[]>;
  space_size?: number;
}

interface Diagnostic {
  line: number;
  column: number;
  message: string;
}

/** What a result is kept under. */
interface Key {
  kernel: string;
  name: string;
  device: string;
  shape: Values;
  types?: Values;
  pin?: Values;
  cache?: string;
  workload?: string;
}

interface Result extends Key {
  revision: number;
  config: Values;
  schedule?: Values;
  time_ms: number | null;
  ci95_ms?: [number, number] | null;
  default_time_ms?: number | null;
  gflops?: number | null;
  gbps?: number | null;
  peak?: { gflops: number | null; gbps: number | null } | null;
  measurement?: { warning?: string | null };
  verification?: { warnings?: string[] };
  environment?: string;
  emulated?: boolean;
  imported?: { format: string };
  verified: boolean;
  stale: boolean;
  current: boolean;
  job: string | null;
  created_at: string;
}

interface Miss extends Key {
  count: number;
  last_at: string;
  stale: boolean;
  job: string | null;
  refusal: string | null;
}

interface Reason {
  status: string;
  count: number;
  reason: string;
}

interface Job {
  id: string;
  state: string;
  cached: boolean;
  kernel: string;
  name: string;
  language: string;
  device: string;
  shape: Values;
  priority: number;
  holder: string | null;
  reason: string | null;
  request: Omit<Key, "kernel" | "name" | "device">;
  progress: { phase: string; trials: number; planned: number; best_ms: number | null };
  counts: Record<string, number>;
  result: Result | null;
  error: { code: string; detail: string } | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
}

interface Trial {
  number: number;
  config: Values;
  schedule?: Values;
  status: string;
  time_ms: number | null;
  reason: string | null;
}

interface Explanation {
  parameters: { name: string; kind: string; share: number; best: Value | null }[];
  reasons: Reason[];
}

/** D3 5, a classic script that index.html loads. Debian has no types for it. */
declare const d3: any;
