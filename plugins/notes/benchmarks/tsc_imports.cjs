// Prints a project's files, and the module that the TypeScript compiler resolves each of their imports to.
const path = require("path");
const ts = require("typescript");

const [root, name] = process.argv.slice(2);
const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: (fault) => console.error(fault.messageText) };
const config = ts.getParsedCommandLineOfConfigFile(path.join(root, name), {}, host);
const program = ts.createProgram(config.fileNames, config.options);
const relative = (file) => path.relative(root, file).split(path.sep).join("/");
const own = program
  .getSourceFiles()
  .filter((file) => !/^\.\.|node_modules\/|\.json$/.test(relative(file.fileName)));

const edges = [];
for (const file of own) {
  const add = (target) => target && edges.push([relative(file.fileName), relative(target)]);
  for (const specifier of file.imports) {
    add(program.getResolvedModuleFromModuleSpecifier(specifier, file)?.resolvedModule?.resolvedFileName);
  }
  for (const { fileName } of file.referencedFiles) add(ts.resolveTripleslashReference(fileName, file.fileName));
}
console.log(JSON.stringify({ files: own.map((file) => relative(file.fileName)), edges }));
