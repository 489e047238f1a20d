// Links Vega's CommonJS modules.
const vegaModules = {};

function loadModule(name, define) {
  const module = {exports: {}};
  // The file of vega-selections is named without its s.
  define(module.exports, module, (needed) => vegaModules[needed.replace(/selections$/, 'selection')]);
  vegaModules[name] = module.exports;
}
