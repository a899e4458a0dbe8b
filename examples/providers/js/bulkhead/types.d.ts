// The types of a provider in JavaScript. An object's type is worked out from its attributes.

export type Type = "string" | "number" | "bool" | readonly ["list" | "set" | "map", Type];

/** An attribute, with the keys that it has in the contract's schema. */
export type Attribute = {
  description: string;
  presence?: "required" | "optional" | "optional_computed" | "computed";
  default?: unknown;
  replace?: boolean;
  stable?: boolean;
  sensitive?: boolean;
  write_only?: boolean;
  /** In the provider's own block: the text stays in the host, and the value only names it. */
  secret?: boolean;
  env?: readonly string[];
  equivalence?: "json" | "ignore_case";
  echoes?: readonly string[];
  quotes?: readonly string[];
  one_of?: readonly unknown[];
  min?: number;
  max?: number;
  integer?: boolean;
  pattern?: string;
  deprecated?: string;
} & ({ type: Type } | { nested: { nesting: "single" | "list" | "set" | "map"; is_block?: boolean; block: Block } });

export type Attributes = Readonly<Record<string, Attribute>>;

export interface Block<A extends Attributes = Attributes> {
  description: string;
  attributes: A;
}

type Many<Kind, Item> = Kind extends "single" ? Item : Kind extends "map" ? Record<string, Item> : Item[];

type Typed<T> = T extends keyof Primitives
  ? Primitives[T]
  : T extends readonly [infer Kind, infer Item]
    ? Kind extends "map"
      ? { [key: string]: Typed<Item> }
      : Typed<Item>[]
    : never;

type Primitives = { string: string; number: number; bool: boolean };

type Value<A> = A extends { type: infer T }
  ? Typed<T>
  : A extends { nested: { nesting: infer Kind; block: { attributes: infer Inner } } }
    ? Many<Kind, Values<Inner>>
    : never;

/** The values of these attributes. One that is unset, or still unknown, is null. */
export type Values<A> = {
  -readonly [Name in keyof A]: A[Name] extends { presence: "required" } | { default: unknown }
    ? Value<A[Name]>
    : Value<A[Name]> | null;
};

type Later<T> = T | Promise<T>;

export type Stage = "intended" | "exists" | "complete";

/** One call's way to the host. For HTTP there is `fetch`. Whatever the host refuses throws a `Failure`. */
export interface Context<Settings> {
  /** The `provider` block. */
  settings: Settings;
  /** Runs `work` under a lock among this provider's calls. */
  lock<T>(name: string, work: () => Later<T>, mode?: "exclusive" | "shared"): Promise<T>;
  /** Records how far a write has come, in case it never ends. */
  checkpoint(stage: Stage, object: object): void;
  /** A token that is the same if the host repeats this call. */
  idempotencyToken(): string;
  /** Says what a slow call is doing. */
  progress(line: string): void;
  /** A file's contents, or null if it does not exist. */
  readFile(path: string): Uint8Array | null;
  /** Writes a file, and makes the directories that lead to it. */
  writeFile(path: string, contents: Uint8Array, mode?: number): void;
  /** Removes a file, if it exists. */
  removeFile(path: string): void;
}

/** What is done with objects `T`. Each function but `delete` returns the object as it then is. */
export interface Behaviour<Settings, T> {
  /** More keys of the type in the schema, such as `announces_create`, `timeouts` and `version`. */
  options?: Record<string, unknown>;
  create(cx: Context<Settings>, planned: T): Later<T>;
  /** Null if the object is definitely gone. */
  read(cx: Context<Settings>, current: T): Later<T | null>;
  /** Needed unless every attribute is `replace`. */
  update?(cx: Context<Settings>, planned: T, prior: T): Later<T>;
  /** An object that is gone already is no error. */
  delete(cx: Context<Settings>, prior: T): Later<void>;
  /** Finds an object by its id. Only a type that has this can be imported. */
  import?(cx: Context<Settings>, id: string): Later<T | null>;
  /** Rewrites the attributes that an older `version` of the type stored. */
  upgrade?(version: number, stored: Record<string, any>): T;
}

export interface Lookup<Settings, T> {
  /** Fills in the computed attributes. */
  read(cx: Context<Settings>, config: T): Later<T>;
}

export interface Provider {
  name: string;
  version: string;
  settings: Block;
  /** By their whole names, such as `acme_queue`. */
  resources: Record<string, Behaviour<any, any> & { block: Block }>;
  dataSources?: Record<string, Lookup<any, any> & { block: Block }>;
}
