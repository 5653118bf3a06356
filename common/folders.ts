import { resolve } from 'node:path';
import envPaths from 'env-paths';

/** Where this user's configuration, sessions and cached results live. None is inside a reviewed repository. */
export function userFolders(): { config: string; state: string; cache: string } {
  const platform = envPaths('reviewlab', { suffix: '' });
  const { CODE_REVIEW_STATE_DIR: state, CODE_REVIEW_CACHE_DIR: cache } = process.env;
  return {
    config: platform.config,
    state: resolve(state || platform.log),
    cache: resolve(cache || (state ? `${state}/cache` : platform.cache)),
  };
}
