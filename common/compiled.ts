// Node 20 compiles all code anew in every process, which is a third of the time before `review` sends a request.
// So the build stores V8's bytecode beside the bundle. On another Node version there is none, and V8 just compiles.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';

export function bytecodePath(bundle: string): string {
  return `${bundle}.${process.version}-${process.arch}.bytecode`;
}

export function compile(bundle: string): Script {
  const cachedData = existsSync(bytecodePath(bundle)) ? readFileSync(bytecodePath(bundle)) : undefined;
  const source = `(function (module, require, bundleUrl) {${readFileSync(bundle, 'utf8')}\n})`;
  return new Script(source, { filename: bundle, cachedData });
}

/** The exports of a CommonJS bundle that the build made. */
export function requireCompiled<Exports>(bundle: string): Exports {
  const module = { exports: {} as Exports };
  compile(bundle).runInThisContext()(module, createRequire(bundle), pathToFileURL(bundle).href);
  return module.exports;
}
