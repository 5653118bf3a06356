const STRING_OR_COMMENT = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?:\/\/|#) .*/g;
/** A name, with the parenthesis that makes it a call if there is one; or a parenthesis alone. */
const TOKEN = /([\p{L}\p{N}_$.]+(?:(?:::|->|\?\.)[\p{L}\p{N}_$.]+)*)(!?\s*\()?|[()]/gu;
const KEYWORDS = new Set('if elif for foreach while switch catch return await not and or in func function'.split(' '));

/** The calls that are no argument of another call, and not chained to one. */
function outermostCalls(code: string): string[] {
  const calls: string[] = [];
  const open: boolean[] = [];
  for (const [token, name, parenthesis] of code.replace(STRING_OR_COMMENT, '""').matchAll(TOKEN)) {
    if (token === ')') open.pop();
    else if (!name || parenthesis) {
      const isCall = name !== undefined && !KEYWORDS.has(name);
      const inCall = open.at(-1) === true;
      if (isCall && !inCall && !name.startsWith('.')) calls.push(name);
      open.push(isCall || inCall);
    }
  }
  return calls;
}

/** `log.Debug` matches that call with anything before it, such as `s.log.Debug`, and `log.*` any call on `log`. */
function matches(call: string, entry: string): boolean {
  const bare = (name: string): string => `.${name.replace(/::|->|\?\./g, '.').replace(/^\./, '')}`;
  const wanted = bare(entry.replace(/[(!].*/s, '').trim());
  return wanted.endsWith('*') ? bare(call).includes(wanted.slice(0, -1)) : bare(call).endsWith(wanted);
}

/** Whether the code makes whitelisted calls and no others beside them, which the finding might be about. */
export function isWhitelisted(code: string, whitelist: string[]): boolean {
  const calls = outermostCalls(code);
  return calls.length > 0 && calls.every((call) => whitelist.some((entry) => matches(call, entry)));
}
