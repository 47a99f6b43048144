// facefusion-labs' embedders are TorchScript, which must be exported as ONNX first.

export const isPyTorchName = (path: string): boolean => /\.(pt|pth|jit|torchscript|ckpt)$/i.test(path);

export const onnxNameOf = (path: string): string => path.replace(/\.\w+$/, '.onnx');

export function needsOnnx(path: string): string {
  return (
    `${path} is a TorchScript embedder, and Millrace runs ONNX ones. Export it once, where PyTorch is installed: ` +
    `torch.onnx.export(torch.jit.load(${JSON.stringify(path)}, map_location="cpu").eval(), ` +
    `torch.zeros(1, 3, 112, 112), ${JSON.stringify(onnxNameOf(path))}, dynamo=False)`
  );
}
