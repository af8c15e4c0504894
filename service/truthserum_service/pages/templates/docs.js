const pathMethod = ["/predict", "post"];
const exampleIn = (spec) =>
  JSON.stringify(spec.paths["/predict"].post.requestBody.content["application/json"].example, null, 2);

// Behind API keys, the document shows a real model's row only to a caller with a key, so it is fetched again.
const authorize = (original, system) => async (schemes) => {
  original(schemes);
  const reply = await fetch("openapi.json", { headers: { "X-API-Key": Object.values(schemes)[0].value } });
  const text = await reply.text();
  const before = exampleIn(system.specSelectors.specJson().toJS());
  system.specActions.updateSpec(text);
  // "Try it out" keeps a copy of the example that it first saw. A body that the user wrote stays.
  if (system.oas3Selectors.requestBodyValue(...pathMethod) === before) {
    system.oas3Actions.setRequestBodyValue({ pathMethod, value: exampleIn(JSON.parse(text)) });
  }
};

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  plugins: [{ statePlugins: { auth: { wrapActions: { authorize } } } }],
});
