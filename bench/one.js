// Measures one group of figures, in a process and a folder of its own.
const [name, folder] = process.argv.slice(2);
const { default: measure } = await import(`./${name}.js`);
process.send(await measure(folder), () => process.disconnect());
