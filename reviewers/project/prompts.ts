import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../../common/errors.ts';
import { decodeText } from '../../common/files.ts';
import { digest } from '../../common/identity.ts';
import { packagePath } from '../../common/package.ts';
import { fill, variablesOf } from '../../common/text.ts';

const BUILT_IN = packagePath('reviewers', 'project', 'prompts');

export interface Prompts {
  /** The text of each prompt, by its name. */
  texts: Record<string, string>;
  render(name: string, values?: Record<string, string | number>): string;
  hashes: Record<string, string>;
}

/** The built-in prompts, with those in `overrides` in their place. A mistake there throws before any model call. */
export function loadPrompts(overrides?: string): Prompts {
  const templates = new Map(readdirSync(BUILT_IN).map((file) => [file, readTemplate(join(BUILT_IN, file))]));
  for (const path of overrides === undefined ? [] : overrideFiles(overrides)) {
    const where = join(overrides as string, path);
    const original = templates.get(path);
    if (original === undefined) {
      throw new UsageError(
        `${where} is not the name of a prompt. The prompts are: ${[...templates.keys()].join(', ')}`,
      );
    }
    const template = readTemplate(where);
    const unknown = variablesOf(template).find((name) => !variablesOf(original).includes(name));
    if (unknown) throw new UsageError(`${where} uses {{${unknown}}}, which this prompt does not have`);
    if (!template) throw new UsageError(`${where} is empty. Delete it to use the built-in prompt.`);
    templates.set(path, template);
  }
  const named = [...templates].map(([file, text]) => [file.replace(/\.md$/, ''), text]);
  return {
    texts: Object.fromEntries(named),
    render: (name, values) => fill(templates.get(`${name}.md`) as string, values).trim(),
    hashes: Object.fromEntries(named.map(([name, text]) => [name, digest(text, 12)])),
  };
}

function readTemplate(path: string): string {
  return decodeText(readFileSync(path), path).replaceAll('\r\n', '\n').trim();
}

function overrideFiles(folder: string): string[] {
  try {
    const files = readdirSync(folder).filter((name) => !/^\.|^readme|~$/i.test(name));
    if (files.length === 0) throw new Error('it holds no prompt file');
    return files;
  } catch (error) {
    throw new UsageError(`Cannot use the prompt folder ${folder}: ${messageOf(error)}`);
  }
}

/** Copies the built-in prompts for editing and gives their paths. It never overwrites a file. */
export function exportPrompts(folder: string): string[] {
  const files = readdirSync(BUILT_IN);
  const taken = files.find((file) => existsSync(join(folder, file)));
  if (taken)
    throw new UsageError(`${join(folder, taken)} exists already. Export to a new folder, so that no edit is lost.`);
  mkdirSync(folder, { recursive: true });
  for (const file of files) copyFileSync(join(BUILT_IN, file), join(folder, file), constants.COPYFILE_EXCL);
  return files.map((file) => join(folder, file));
}
