import { EXIT } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { exportPrompts } from '../../reviewers/project/prompts.ts';
import type { Lab } from './context.ts';

export async function run(lab: Lab<unknown>, folder: string): Promise<number> {
  const files = exportPrompts(folder);
  lab.print(
    `Wrote ${plural(files.length, 'prompt')} to ${folder}. Edit some, and name the folder as "prompts" in a variants file.`,
    files,
  );
  return EXIT.ok;
}
