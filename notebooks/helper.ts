// Points the notebooks at reviewlab. In a work folder, `reviewlab notebook` rewrites this file with the package's path.
export * from '../dist/notebook.js';
