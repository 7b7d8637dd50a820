// One of TensorFlow.js's optimizers, behind samestep's line protocol.
// Its arguments are the function's name in tf.train, and then the names of that one's arguments.
const tf = require("@tensorflow/tfjs-core");
require("@tensorflow/tfjs-backend-cpu");

const [maker, ...names] = process.argv.slice(1);
const settings = {};
let optimizer, variables = [], shapes = [], skipped = new Set();

function tensors(numbers, shapes) {
  return shapes.map((shape) => tf.tensor(numbers.splice(0, tf.util.sizeFromShape(shape)), shape));
}

function start(numbers) {
  optimizer?.dispose();
  tf.dispose(variables);
  variables = tensors(numbers, shapes).map((weight) => tf.variable(weight));
  optimizer = tf.train[maker](...names.map((name) => settings[name]));
  shapes = [];
}

function step(numbers) {
  const gradients = tensors(numbers, variables.map((variable) => variable.shape));
  optimizer.applyGradients(
    variables.map(({ name }, i) => ({ name, tensor: skipped.has(i) ? null : gradients[i] })),
  );
  tf.dispose(gradients);
  skipped.clear();
}

require("readline").createInterface(process.stdin).on("line", (line) => {
  const [request, ...words] = line.split(" ");
  const numbers = words.map(Number);
  if (request === "samestep") console.log("takes tensors absent most=70000", ...names);
  if (request === "set") settings[words[0]] = numbers[1];
  if (request === "tensor") shapes.push(numbers.slice(2));
  if (request === "skip") skipped.add(numbers[0]);
  if (request === "start") start(numbers.slice(1));
  if (request === "step") step(numbers);
  if (request === "start" || request === "step") {
    console.log(variables.flatMap((variable) => Array.from(variable.dataSync())).join(" "));
  }
});
