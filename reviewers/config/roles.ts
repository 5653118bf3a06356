import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { namesPreset, presetAt, resolvePreset } from '../../models/presets.ts';
import { describeChoices } from '../../models/programs/choices.ts';
import { namesProgram, programAt } from '../../models/programs/names.ts';
import { apiKeySchema, LIMIT_KEYS, type RoleSettings, roleSchema } from '../../models/settings.ts';
import type { ClaudeSettings } from '../claude/settings.ts';
import type { ModelSpec, ReviewerEnvironment, SpecOf } from '../spec.ts';
import type { Layer } from './settings.ts';

type Role = Partial<RoleSettings>;
type Variables = ReviewerEnvironment['variables'];

/** Without the keys whose value is undefined, which would erase others when spread over them. */
export function defined<T extends object>(values: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}

export const hostOf = (url: string | undefined): string | undefined =>
  url && (programAt(url) ? url : new URL(url).origin);

/** The key that a spec gives, in place or through a variable, which must then be set. */
export function keyOf(spec: { api_key?: string; api_key_env?: string }, variables: Variables): string | undefined {
  if (spec.api_key !== undefined || !spec.api_key_env) return spec.api_key;
  const key = variables[spec.api_key_env];
  if (!key) throw new UsageError(`Set ${spec.api_key_env}, the variable that should hold this reviewer's key.`);
  return validate(apiKeySchema, key, spec.api_key_env);
}

type Credentials = Pick<Role, 'api_key' | 'headers'>;

/** An empty key is none, so that a blank in a file hides no real one. */
export function credentialsOf({ api_key, headers }: Role): Credentials {
  return defined({ api_key: api_key || undefined, headers });
}

const addressOf = (url: string | undefined): string | undefined => url?.replace(/\/*(\?.*)?$/, '');

/**
 * The one rule for a key and headers: they go no further than the base URL that `holder` has them for. The same model
 * may be reached anywhere on that `host`. Another role or agent needs the whole `address`, as a gateway's paths may
 * lead to different providers.
 */
export function credentialsFor(holder: Role, base_url: string | undefined, reach: 'host' | 'address'): Credentials {
  const place = reach === 'host' ? hostOf : addressOf;
  return place(holder.base_url) === place(base_url) ? credentialsOf(holder) : {};
}

const PRICES = ['input_price', 'cached_input_price', 'cache_write_price', 'output_price'] as const;

/** One role laid over another. Prices stay with their model. A limit that is present as `undefined` is not inherited. */
export function layRole(spec: ModelSpec | undefined, base: Role, variables: Variables, api_key?: string): Role {
  if (typeof spec === 'string') {
    if (!namesPreset(spec)) return layRole({ model: spec }, base, variables);
    const { settings, keyVariable } = resolvePreset(spec, variables);
    const inherited = layRole({ ...settings, api_key }, base, variables);
    if (inherited.api_key) return inherited;
    return { ...inherited, api_key: keyOf({ api_key_env: keyVariable }, variables) };
  }
  const { api_key_env: _, ...own } = defined({ ...spec, api_key: keyOf(spec ?? {}, variables) });
  const { base_url, model } = { ...base, ...own };
  const { api_key: _key, headers: _headers, extra_body, provider, ...general } = base;
  const sameAddress = addressOf(base_url) === addressOf(base.base_url);
  if (!sameAddress || model !== base.model) for (const price of PRICES) delete general[price];
  for (const limit of LIMIT_KEYS) if (spec && limit in spec) delete general[limit];
  return defined({
    ...general,
    ...(sameAddress && { extra_body, provider }),
    ...credentialsFor(base, base_url, 'address'),
    ...own,
  });
}

/** The models of a project reviewer. Throws a `UsageError` that shows how to set one if there is none. */
export function resolveRoles(
  spec: SpecOf<'project'>,
  environment: ReviewerEnvironment,
): { reviewer: RoleSettings; reflection: RoleSettings } {
  const { variables } = environment;
  const reviewer = layRole(spec.model, defined(environment.reviewer), variables);
  if (!reviewer.base_url || !reviewer.model) {
    throw new UsageError(`No reviewer model is set. ${describeChoices(variables)}`);
  }
  const reflection = (!spec.reflection && environment.reflection) || layRole(spec.reflection, reviewer, variables);
  return {
    reviewer: validate(roleSchema, reviewer, 'reviewer'),
    reflection: validate(roleSchema, reflection, 'reflection'),
  };
}

export interface Roles {
  reviewer: Role;
  /** With what it inherits. Absent if none of its keys is set, and the reviewer then gives the second opinion too. */
  reflection?: Role;
  judge: Role;
  /** With what it inherits. Absent if none of its keys is set, and the judge then proposes too. */
  proposer?: Role;
  claude: ClaudeSettings;
}

/** What is in effect at each layer: its own value, else the nearest beneath it, else the first above it. */
function inEffect(values: (string | undefined)[]): (string | undefined)[] {
  let current = values.find(Boolean);
  return values.map((value) => {
    current = value ?? current;
    return current;
  });
}

/**
 * Merges layers, the last winning. A key is for the host in effect where it was given and prices are for the model,
 * so neither follows a later layer to another one. `inherited` is in effect where the layers have named nothing yet.
 */
function merge(name: string, layers: Role[], warn: (message: string) => void, inherited: Role[] = []): Role {
  const along = (key: 'base_url' | 'model'): (string | undefined)[] => {
    const first = layers.findIndex((layer) => layer[key]);
    return inEffect(layers.map((layer, index) => (first < 0 || index < first ? inherited[index] : layer)?.[key]));
  };
  const [urls, models] = [along('base_url'), along('model')];
  const merged: Role = {};
  const withheld: Partial<Record<keyof Credentials, string>> = {};
  for (const [index, layer] of layers.entries()) {
    const { api_key: _key, headers: _headers, ...kept } = layer;
    const sent = credentialsFor({ ...layer, base_url: urls[index] }, urls.at(-1), 'host');
    for (const key of ['api_key', 'headers'] as const)
      if (layer[key] && !sent[key]) withheld[key] = hostOf(urls[index]);
    if (models[index] !== models.at(-1)) {
      for (const price of PRICES) delete kept[price];
      if (hostOf(urls[index]) !== hostOf(urls.at(-1))) delete kept.provider;
    }
    Object.assign(merged, kept, sent);
  }
  const [prefix, host] = [`CODE_REVIEW_${name.toUpperCase()}`, hostOf(urls.at(-1))];
  if (programAt(host)) return merged;
  if (withheld.api_key && !merged.api_key) {
    warn(
      `The ${name} key was set for ${withheld.api_key}, so it is not sent to ${host}. If that host needs a key, set ${prefix}_BASE_URL and ${prefix}_API_KEY together.`,
    );
  }
  if (withheld.headers && !merged.headers) {
    warn(`The ${name} headers were set for ${withheld.headers}, so they are not sent to ${host}.`);
  }
  return merged;
}

/** What `PROVIDER/NAME` sets. The provider's variable is a key for the provider's own host alone. */
function presetLayer(name: string, variables: NodeJS.ProcessEnv): Role {
  const { settings, keyVariable } = resolvePreset(name, variables);
  const key = keyVariable && variables[keyVariable]?.trim();
  return { ...settings, ...(key && { api_key: key }) };
}

/**
 * Spells out each model given as `PROVIDER/NAME`. `at` is a base URL that is already chosen, where such a name is a
 * model's own, as at OpenRouter or a gateway. Only the provider itself would never be meant to get its name too.
 */
export function withPresets(layers: Role[], variables: NodeJS.ProcessEnv, at?: string): Role[] {
  const chosen = layers.findLast((layer) => layer.base_url)?.base_url ?? at;
  return layers.map(({ model, ...layer }, index) => {
    if (model === undefined) return layer;
    // A program's name gives way only to an address beside or above it.
    const program = namesProgram(model) && !layers.slice(index).some((later) => later.base_url);
    if (program || (!chosen && namesPreset(model))) {
      const preset = presetLayer(model, variables);
      return { ...preset, ...layer, ...credentialsOf({ ...layer, api_key: layer.api_key || preset.api_key }) };
    }
    const prefix = `${chosen && presetAt(chosen)}/`;
    // OpenRouter has models of its own, such as openrouter/auto.
    const doubled = model.startsWith(prefix) && !/^openrouter\/[^/]*$/.test(model);
    return { ...layer, model: doubled ? model.slice(prefix.length) : model };
  });
}

/** Joins the sources, lowest precedence first. A role may come out incomplete: only its user can object to that. */
export function mergeRoles(sources: Layer[], variables: NodeJS.ProcessEnv, warn: (message: string) => void): Roles {
  const layersOf = (name: keyof Roles): Role[] => sources.map((source) => source[name] ?? {});
  const layers = withPresets(
    sources.flatMap(({ model, reviewer }) => [
      model === undefined ? {} : presetLayer(model, variables),
      reviewer ?? {},
    ]),
    variables,
  );
  const reviewerAt = sources.map((_, index): Role => Object.assign({}, ...layers.slice(0, 2 * index + 2)));
  // A key given before any address is for the first source's address as a whole, not for the preset inside it.
  const { base_url } = reviewerAt.find((settings) => settings.base_url) ?? {};
  const reviewer = merge(
    'reviewer',
    layers,
    warn,
    layers.map(() => ({ base_url })),
  );
  // A reviewer at its own preset lends no address to a name that has one, unless its models are all named that way.
  const typed = sources.some((source) => source.reviewer?.base_url === reviewer.base_url);
  const lent = typed || reviewer.provider === 'openrouter' ? reviewer.base_url : undefined;
  const reflection = merge('reflection', withPresets(layersOf('reflection'), variables, lent), warn, reviewerAt);
  const judgeLayers = withPresets(layersOf('judge'), variables);
  const judge = { temperature: 0, ...merge('judge', judgeLayers, warn) };
  const judgeAt = sources.map((_, index): Role => Object.assign({}, ...judgeLayers.slice(0, index + 1)));
  const proposer = merge('proposer', withPresets(layersOf('proposer'), variables), warn, judgeAt);
  return {
    reviewer,
    reflection: Object.keys(reflection).length > 0 ? layRole(reflection, reviewer, variables) : undefined,
    judge,
    proposer: Object.keys(proposer).length > 0 ? layRole(proposer, judge, variables) : undefined,
    claude: merge('claude', layersOf('claude'), warn),
  };
}
