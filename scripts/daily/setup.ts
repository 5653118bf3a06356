import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { isScalar, parseDocument } from 'yaml';
import { parseData } from '../../common/data-file.ts';
import { EXIT, UsageError } from '../../common/errors.ts';
import { decodeText, readLimited, userFolders, writeAtomic } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { createModel } from '../../models/client.ts';
import { resolvePreset } from '../../models/presets.ts';
import { describeChoices } from '../../models/programs/choices.ts';
import { programAt } from '../../models/programs/names.ts';
import { loadConfig, ownFile } from '../../reviewers/config/load.ts';
import { configSchema, type Layer } from '../../reviewers/config/settings.ts';
import { log, print } from './streams.ts';

/** The keys of a file's `reviewer` that would win over the choice, or take a credential to another provider. */
function inTheWay({ model, reviewer }: Layer, provider: string | undefined): string[] {
  const moves = model !== undefined && !model.startsWith(`${provider}/`);
  const keys = ['base_url', 'model', ...(moves ? ['protocol', 'api_key', 'headers'] : [])];
  return Object.keys(reviewer ?? {}).filter((key) => keys.includes(key));
}

/** Keeps the file's other keys and comments, and its format. */
function withModel(text: string, model: string): string {
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { merge: true, uniqueKeys: false });
  // A document with only comments holds a null, to which they are attached.
  if (isScalar(document.contents)) {
    document.commentBefore = [document.commentBefore, document.contents.commentBefore, document.contents.comment]
      .filter(Boolean)
      .join('\n');
    document.contents = null;
  }
  document.set('model', model);
  return document.toString({ lineWidth: 0 });
}

function jsonWithModel(text: string, model: string): string | undefined {
  try {
    return `${JSON.stringify({ ...JSON.parse(text.trim() || '{}'), model }, null, 2)}\n`;
  } catch {
    return undefined;
  }
}

/** Saves the reviewer's model in the user's config file. With no model, lists what this machine offers. */
export async function use(_: unknown, model?: string): Promise<number> {
  if (model === undefined) {
    await print(`${describeChoices(process.env)}\n`);
    return EXIT.ok;
  }
  const { settings, keyVariable } = resolvePreset(model, process.env);
  if (programAt(settings.base_url)) await createModel(settings).ready?.();
  const existing = ownFile();
  const path = existing ?? join(userFolders().config, 'config.yaml');
  const bytes = existing ? await readLimited(existing, LIMITS.configBytes) : Buffer.alloc(0);
  const blocking = inTheWay(parseData(configSchema, bytes, path), settings.provider);
  if (blocking.length > 0) {
    const keys = blocking.map((key) => `reviewer.${key}`).join(', ');
    throw new UsageError(`${path} sets ${keys} for another model. Remove that first; nothing was changed.`);
  }
  const text = decodeText(bytes, path);
  const changed = (path.endsWith('.json') && jsonWithModel(text, model)) || withModel(text, model);
  // The file may hold a key, and may be a link into the user's dotfiles.
  await writeAtomic(existing ? await realpath(existing) : path, changed, { secret: true });
  await print(`Saved ${model} in ${path}.\n`);

  const { reviewer } = await loadConfig({});
  if (reviewer.base_url !== settings.base_url || reviewer.model !== settings.model) {
    log('warning: CODE_REVIEW_ variables in this shell set another model or address, and win over the file.');
  } else if (keyVariable && !reviewer.api_key) log(`warning: it needs a key. Set ${keyVariable}.`);
  return EXIT.ok;
}
