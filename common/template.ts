const VARIABLE = /\{\{\s*([\w.-]+)\s*\}\}/g;

export function variablesOf(template: string): string[] {
  return [...new Set([...template.matchAll(VARIABLE)].map((match) => match[1] as string))];
}

/** Fills each `{{name}}` in one pass, so a value that looks like a variable stays text. A missing value throws. */
export function fill(template: string, values: Record<string, string | number> = {}): string {
  return template.replace(VARIABLE, (_, name: string) => {
    if (!Object.hasOwn(values, name)) throw new Error(`the template variable {{${name}}} has no value`);
    return String(values[name]);
  });
}
