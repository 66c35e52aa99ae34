// nvcc: --extended-lambda -G
// The same cooperation, with every library function a real call.
#include "cooperation.cu"
