// There is no __texture__ qualifier, so this does not compile. 10_textures.cu shows how a texture is made.
//
//   warpglass run examples/myths/texture_qualifier.cu

__texture__ float image[256][256];

int main() {}
