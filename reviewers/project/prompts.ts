import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { maskSecrets } from '../../change/secrets.ts';
import { type PromptFiles, readPromptFolder } from '../../change/tuning.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { decodeText } from '../../common/files.ts';
import { digest } from '../../common/identity.ts';
import { packagePath } from '../../common/package.ts';
import { fill, variablesOf } from '../../common/text.ts';

const FOLDER = packagePath('reviewers', 'project', 'prompts');
const ownFiles = (): string[] => readdirSync(FOLDER).map((file) => join(FOLDER, file));

export interface Prompts {
  render(name: string, values?: Record<string, string | number>): string;
  /** Each of these goes by the prompt's name, which is its file's without `.md`. */
  hashes: Record<string, string>;
  texts: Record<string, string>;
  /** The texts that differ from the built-in ones. */
  edited: Record<string, string>;
}

/** The prompts at the paths `builtIn`, with those in `overrides` in their place. A mistake there throws before any model call. */
export function loadPrompts(overrides?: string | PromptFiles, builtIn = ownFiles()): Prompts {
  const nameOf = (file: string): string => file.replace(/\.md$/, '');
  const originals = new Map(builtIn.map((path) => [basename(path), textOf(readFileSync(path), path)]));
  const { folder = '', files = {} } = (typeof overrides === 'string' ? readPrompts(overrides) : overrides) ?? {};
  const edited: Prompts['edited'] = {};
  for (const [file, bytes] of Object.entries<Buffer>(files)) {
    const [where, original] = [join(folder, file), originals.get(file)];
    if (original === undefined) {
      throw new UsageError(
        `${where} is not the name of a prompt. The prompts are: ${[...originals.keys()].join(', ')}`,
      );
    }
    const template = textOf(bytes, where);
    const unknown = variablesOf(template).find((name) => !variablesOf(original).includes(name));
    if (unknown) throw new UsageError(`${where} uses {{${unknown}}}, which this prompt does not have`);
    if (!template) throw new UsageError(`${where} is empty. Delete it to use the built-in prompt.`);
    if (template !== original) edited[nameOf(file)] = maskSecrets(template);
  }
  const texts = { ...Object.fromEntries([...originals].map(([file, text]) => [nameOf(file), text])), ...edited };
  return {
    render: (name, values) => fill(texts[name] as string, values).trim(),
    hashes: Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, digest(text, 12)])),
    texts,
    edited,
  };
}

function textOf(bytes: Buffer, name: string): string {
  return decodeText(bytes, name).replace(/\r\n?/g, '\n').trim();
}

export function readPrompts(folder: string): PromptFiles {
  try {
    return { folder, files: readPromptFolder(folder) };
  } catch (error) {
    throw new UsageError(`Cannot use the prompt folder ${folder}: ${messageOf(error)}`);
  }
}

/** Copies the built-in prompts for editing and gives their paths. It never overwrites a file. */
export function exportPrompts(folder: string, builtIn = ownFiles()): string[] {
  const files = builtIn.map((path) => basename(path));
  const taken = files.find((file) => existsSync(join(folder, file)));
  if (taken)
    throw new UsageError(`${join(folder, taken)} exists already. Export to a new folder, so that no edit is lost.`);
  mkdirSync(folder, { recursive: true });
  for (const path of builtIn) copyFileSync(path, join(folder, basename(path)), constants.COPYFILE_EXCL);
  return files.map((file) => join(folder, file));
}
