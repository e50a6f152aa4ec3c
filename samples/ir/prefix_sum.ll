; ModuleID = 'samples/prefix_sum.cl'
source_filename = "samples/prefix_sum.cl"
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@prefix_sum.scratch = internal addrspace(3) global [128 x i32] undef, align 4, !dbg !0
@__oclc_ABI_version = weak_odr hidden local_unnamed_addr addrspace(4) constant i32 500

; Function Attrs: convergent norecurse nounwind
define hidden i32 @running_total(ptr addrspace(3) noalias noundef %0, i32 noundef %1) #0 !dbg !28 {
  %3 = alloca ptr addrspace(3), align 4, addrspace(5)
  %4 = alloca i32, align 4, addrspace(5)
  %5 = alloca i32, align 4, addrspace(5)
  %6 = alloca i32, align 4, addrspace(5)
  store ptr addrspace(3) %0, ptr addrspace(5) %3, align 4, !tbaa !40
    #dbg_declare(ptr addrspace(5) %3, !34, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !44)
  store i32 %1, ptr addrspace(5) %4, align 4, !tbaa !45
    #dbg_declare(ptr addrspace(5) %4, !35, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !47)
  call void @llvm.lifetime.start.p5(i64 4, ptr addrspace(5) %5) #5, !dbg !48
    #dbg_declare(ptr addrspace(5) %5, !36, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !49)
  %7 = call i64 @_Z12get_local_idj(i32 noundef 0) #6, !dbg !50
  %8 = trunc i64 %7 to i32, !dbg !50
  store i32 %8, ptr addrspace(5) %5, align 4, !dbg !49, !tbaa !45
  %9 = load i32, ptr addrspace(5) %4, align 4, !dbg !51, !tbaa !45
  %10 = load ptr addrspace(3), ptr addrspace(5) %3, align 4, !dbg !52, !tbaa !40
  %11 = load i32, ptr addrspace(5) %5, align 4, !dbg !53, !tbaa !45
  %12 = zext i32 %11 to i64, !dbg !52
  %13 = getelementptr inbounds i32, ptr addrspace(3) %10, i64 %12, !dbg !52
  store i32 %9, ptr addrspace(3) %13, align 4, !dbg !54, !tbaa !45
  call void @_Z7barrierj(i32 noundef 1) #7, !dbg !55
  call void @llvm.lifetime.start.p5(i64 4, ptr addrspace(5) %6) #5, !dbg !56
    #dbg_declare(ptr addrspace(5) %6, !38, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !57)
  store i32 1, ptr addrspace(5) %6, align 4, !dbg !57, !tbaa !45
  br label %14, !dbg !56

14:                                               ; preds = %38, %2
  %15 = load i32, ptr addrspace(5) %6, align 4, !dbg !58, !tbaa !45
  %16 = icmp ult i32 %15, 128, !dbg !60
  br i1 %16, label %18, label %17, !dbg !61

17:                                               ; preds = %14
  call void @llvm.lifetime.end.p5(i64 4, ptr addrspace(5) %6) #5, !dbg !62
  br label %41

18:                                               ; preds = %14
  %19 = load i32, ptr addrspace(5) %5, align 4, !dbg !63, !tbaa !45
  %20 = load i32, ptr addrspace(5) %6, align 4, !dbg !66, !tbaa !45
  %21 = icmp uge i32 %19, %20, !dbg !67
  br i1 %21, label %22, label %32, !dbg !68

22:                                               ; preds = %18
  %23 = load ptr addrspace(3), ptr addrspace(5) %3, align 4, !dbg !69, !tbaa !40
  %24 = load i32, ptr addrspace(5) %5, align 4, !dbg !70, !tbaa !45
  %25 = load i32, ptr addrspace(5) %6, align 4, !dbg !71, !tbaa !45
  %26 = sub i32 %24, %25, !dbg !72
  %27 = zext i32 %26 to i64, !dbg !69
  %28 = getelementptr inbounds i32, ptr addrspace(3) %23, i64 %27, !dbg !69
  %29 = load i32, ptr addrspace(3) %28, align 4, !dbg !69, !tbaa !45
  %30 = load i32, ptr addrspace(5) %4, align 4, !dbg !73, !tbaa !45
  %31 = add i32 %30, %29, !dbg !73
  store i32 %31, ptr addrspace(5) %4, align 4, !dbg !73, !tbaa !45
  br label %32, !dbg !74

32:                                               ; preds = %22, %18
  call void @_Z7barrierj(i32 noundef 1) #7, !dbg !75
  %33 = load i32, ptr addrspace(5) %4, align 4, !dbg !76, !tbaa !45
  %34 = load ptr addrspace(3), ptr addrspace(5) %3, align 4, !dbg !77, !tbaa !40
  %35 = load i32, ptr addrspace(5) %5, align 4, !dbg !78, !tbaa !45
  %36 = zext i32 %35 to i64, !dbg !77
  %37 = getelementptr inbounds i32, ptr addrspace(3) %34, i64 %36, !dbg !77
  store i32 %33, ptr addrspace(3) %37, align 4, !dbg !79, !tbaa !45
  call void @_Z7barrierj(i32 noundef 1) #7, !dbg !80
  br label %38, !dbg !81

38:                                               ; preds = %32
  %39 = load i32, ptr addrspace(5) %6, align 4, !dbg !82, !tbaa !45
  %40 = mul i32 %39, 2, !dbg !82
  store i32 %40, ptr addrspace(5) %6, align 4, !dbg !82, !tbaa !45
  br label %14, !dbg !62, !llvm.loop !83

41:                                               ; preds = %17
  %42 = load i32, ptr addrspace(5) %4, align 4, !dbg !85, !tbaa !45
  call void @llvm.lifetime.end.p5(i64 4, ptr addrspace(5) %5) #5, !dbg !86
  ret i32 %42, !dbg !87
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p5(i64 immarg, ptr addrspace(5) nocapture) #1

; Function Attrs: convergent nounwind willreturn memory(none)
declare !dbg !88 hidden i64 @_Z12get_local_idj(i32 noundef) #2

; Function Attrs: convergent nounwind
declare !dbg !91 hidden void @_Z7barrierj(i32 noundef) #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p5(i64 immarg, ptr addrspace(5) nocapture) #1

; Function Attrs: convergent norecurse nounwind
define protected amdgpu_kernel void @prefix_sum(ptr addrspace(1) noundef align 4 %0) #4 !dbg !2 !kernel_arg_addr_space !95 !kernel_arg_access_qual !96 !kernel_arg_type !97 !kernel_arg_base_type !97 !kernel_arg_type_qual !98 !reqd_work_group_size !99 {
  %2 = alloca ptr addrspace(1), align 8, addrspace(5)
  %3 = alloca i64, align 8, addrspace(5)
  store ptr addrspace(1) %0, ptr addrspace(5) %2, align 8, !tbaa !40
    #dbg_declare(ptr addrspace(5) %2, !13, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !100)
  call void @llvm.lifetime.start.p5(i64 8, ptr addrspace(5) %3) #5, !dbg !101
    #dbg_declare(ptr addrspace(5) %3, !14, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !102)
  %4 = call i64 @_Z12get_group_idj(i32 noundef 0) #6, !dbg !103
  %5 = mul i64 %4, 128, !dbg !104
  %6 = call i64 @_Z12get_local_idj(i32 noundef 0) #6, !dbg !105
  %7 = add i64 %5, %6, !dbg !106
  store i64 %7, ptr addrspace(5) %3, align 8, !dbg !102, !tbaa !107
  %8 = load ptr addrspace(1), ptr addrspace(5) %2, align 8, !dbg !109, !tbaa !40
  %9 = load i64, ptr addrspace(5) %3, align 8, !dbg !110, !tbaa !107
  %10 = getelementptr inbounds i32, ptr addrspace(1) %8, i64 %9, !dbg !109
  %11 = load i32, ptr addrspace(1) %10, align 4, !dbg !109, !tbaa !45
  %12 = call i32 @running_total(ptr addrspace(3) noundef @prefix_sum.scratch, i32 noundef %11) #7, !dbg !111
  %13 = load ptr addrspace(1), ptr addrspace(5) %2, align 8, !dbg !112, !tbaa !40
  %14 = load i64, ptr addrspace(5) %3, align 8, !dbg !113, !tbaa !107
  %15 = getelementptr inbounds i32, ptr addrspace(1) %13, i64 %14, !dbg !112
  store i32 %12, ptr addrspace(1) %15, align 4, !dbg !114, !tbaa !45
  call void @llvm.lifetime.end.p5(i64 8, ptr addrspace(5) %3) #5, !dbg !115
  ret void, !dbg !115
}

; Function Attrs: convergent nounwind willreturn memory(none)
declare !dbg !116 hidden i64 @_Z12get_group_idj(i32 noundef) #2

attributes #0 = { convergent norecurse nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+ci-insts,+dl-insts,+dot10-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+wavefrontsize32" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { convergent nounwind willreturn memory(none) "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+ci-insts,+dl-insts,+dot10-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+wavefrontsize32" }
attributes #3 = { convergent nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+ci-insts,+dl-insts,+dot10-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+wavefrontsize32" }
attributes #4 = { convergent norecurse nounwind "amdgpu-flat-work-group-size"="128,128" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+ci-insts,+dl-insts,+dot10-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+wavefrontsize32" "uniform-work-group-size"="false" }
attributes #5 = { nounwind }
attributes #6 = { convergent nounwind willreturn memory(none) }
attributes #7 = { convergent nounwind }

!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!21, !22, !23, !24, !25}
!opencl.ocl.version = !{!26}
!llvm.ident = !{!27}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression(DW_OP_constu, 2, DW_OP_swap, DW_OP_xderef))
!1 = distinct !DIGlobalVariable(name: "scratch", scope: !2, file: !3, line: 20, type: !18, isLocal: true, isDefinition: true)
!2 = distinct !DISubprogram(name: "prefix_sum", scope: !3, file: !3, line: 19, type: !4, scopeLine: 19, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !10, retainedNodes: !12)
!3 = !DIFile(filename: "samples/prefix_sum.cl", directory: ".", checksumkind: CSK_MD5, checksum: "ea10fafbbb8397f5b91854d0dc8c1180")
!4 = !DISubroutineType(cc: DW_CC_LLVM_OpenCLKernel, types: !5)
!5 = !{null, !6}
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !7, size: 64)
!7 = !DIDerivedType(tag: DW_TAG_typedef, name: "uint", file: !8, line: 129, baseType: !9)
!8 = !DIFile(filename: "usr/lib/llvm-19/lib/clang/19/include/opencl-c-base.h", directory: "", checksumkind: CSK_MD5, checksum: "e6ba2e9ca1eaf45c753d86ea430e898c")
!9 = !DIBasicType(name: "unsigned int", size: 32, encoding: DW_ATE_unsigned)
!10 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !3, producer: "Debian clang version 19.1.7 (3~deb12u1)", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, globals: !11, splitDebugInlining: false, nameTableKind: None)
!11 = !{!0}
!12 = !{!13, !14}
!13 = !DILocalVariable(name: "counts", arg: 1, scope: !2, file: !3, line: 19, type: !6)
!14 = !DILocalVariable(name: "i", scope: !2, file: !3, line: 21, type: !15)
!15 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !16)
!16 = !DIDerivedType(tag: DW_TAG_typedef, name: "size_t", file: !8, line: 142, baseType: !17)
!17 = !DIBasicType(name: "unsigned long", size: 64, encoding: DW_ATE_unsigned)
!18 = !DICompositeType(tag: DW_TAG_array_type, baseType: !7, size: 4096, elements: !19)
!19 = !{!20}
!20 = !DISubrange(count: 128)
!21 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!22 = !{i32 7, !"Dwarf Version", i32 5}
!23 = !{i32 2, !"Debug Info Version", i32 3}
!24 = !{i32 1, !"wchar_size", i32 4}
!25 = !{i32 8, !"PIC Level", i32 2}
!26 = !{i32 2, i32 0}
!27 = !{!"Debian clang version 19.1.7 (3~deb12u1)"}
!28 = distinct !DISubprogram(name: "running_total", scope: !3, file: !3, line: 5, type: !29, scopeLine: 5, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !10, retainedNodes: !33)
!29 = !DISubroutineType(types: !30)
!30 = !{!7, !31, !7}
!31 = !DIDerivedType(tag: DW_TAG_restrict_type, baseType: !32)
!32 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !7, size: 32, dwarfAddressSpace: 2)
!33 = !{!34, !35, !36, !38}
!34 = !DILocalVariable(name: "totals", arg: 1, scope: !28, file: !3, line: 5, type: !31)
!35 = !DILocalVariable(name: "count", arg: 2, scope: !28, file: !3, line: 5, type: !7)
!36 = !DILocalVariable(name: "id", scope: !28, file: !3, line: 6, type: !37)
!37 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !7)
!38 = !DILocalVariable(name: "reach", scope: !39, file: !3, line: 9, type: !7)
!39 = distinct !DILexicalBlock(scope: !28, file: !3, line: 9, column: 5)
!40 = !{!41, !41, i64 0}
!41 = !{!"any pointer", !42, i64 0}
!42 = !{!"omnipotent char", !43, i64 0}
!43 = !{!"Simple C/C++ TBAA"}
!44 = !DILocation(line: 5, column: 41, scope: !28)
!45 = !{!46, !46, i64 0}
!46 = !{!"int", !42, i64 0}
!47 = !DILocation(line: 5, column: 54, scope: !28)
!48 = !DILocation(line: 6, column: 5, scope: !28)
!49 = !DILocation(line: 6, column: 16, scope: !28)
!50 = !DILocation(line: 6, column: 21, scope: !28)
!51 = !DILocation(line: 7, column: 18, scope: !28)
!52 = !DILocation(line: 7, column: 5, scope: !28)
!53 = !DILocation(line: 7, column: 12, scope: !28)
!54 = !DILocation(line: 7, column: 16, scope: !28)
!55 = !DILocation(line: 8, column: 5, scope: !28)
!56 = !DILocation(line: 9, column: 10, scope: !39)
!57 = !DILocation(line: 9, column: 15, scope: !39)
!58 = !DILocation(line: 9, column: 26, scope: !59)
!59 = distinct !DILexicalBlock(scope: !39, file: !3, line: 9, column: 5)
!60 = !DILocation(line: 9, column: 32, scope: !59)
!61 = !DILocation(line: 9, column: 5, scope: !39)
!62 = !DILocation(line: 9, column: 5, scope: !59)
!63 = !DILocation(line: 10, column: 13, scope: !64)
!64 = distinct !DILexicalBlock(scope: !65, file: !3, line: 10, column: 13)
!65 = distinct !DILexicalBlock(scope: !59, file: !3, line: 9, column: 53)
!66 = !DILocation(line: 10, column: 19, scope: !64)
!67 = !DILocation(line: 10, column: 16, scope: !64)
!68 = !DILocation(line: 10, column: 13, scope: !65)
!69 = !DILocation(line: 11, column: 22, scope: !64)
!70 = !DILocation(line: 11, column: 29, scope: !64)
!71 = !DILocation(line: 11, column: 34, scope: !64)
!72 = !DILocation(line: 11, column: 32, scope: !64)
!73 = !DILocation(line: 11, column: 19, scope: !64)
!74 = !DILocation(line: 11, column: 13, scope: !64)
!75 = !DILocation(line: 12, column: 9, scope: !65)
!76 = !DILocation(line: 13, column: 22, scope: !65)
!77 = !DILocation(line: 13, column: 9, scope: !65)
!78 = !DILocation(line: 13, column: 16, scope: !65)
!79 = !DILocation(line: 13, column: 20, scope: !65)
!80 = !DILocation(line: 14, column: 9, scope: !65)
!81 = !DILocation(line: 15, column: 5, scope: !65)
!82 = !DILocation(line: 9, column: 47, scope: !59)
!83 = distinct !{!83, !61, !84}
!84 = !DILocation(line: 15, column: 5, scope: !39)
!85 = !DILocation(line: 16, column: 12, scope: !28)
!86 = !DILocation(line: 17, column: 1, scope: !28)
!87 = !DILocation(line: 16, column: 5, scope: !28)
!88 = !DISubprogram(name: "get_local_id", linkageName: "_Z12get_local_idj", scope: !3, file: !3, line: 6, type: !89, flags: DIFlagArtificial | DIFlagPrototyped, spFlags: DISPFlagOptimized)
!89 = !DISubroutineType(types: !90)
!90 = !{!17, !9}
!91 = !DISubprogram(name: "barrier", linkageName: "_Z7barrierj", scope: !3, file: !3, line: 8, type: !92, flags: DIFlagArtificial | DIFlagPrototyped, spFlags: DISPFlagOptimized)
!92 = !DISubroutineType(types: !93)
!93 = !{null, !94}
!94 = !DIDerivedType(tag: DW_TAG_typedef, name: "cl_mem_fence_flags", file: !8, line: 372, baseType: !7)
!95 = !{i32 1}
!96 = !{!"none"}
!97 = !{!"uint*"}
!98 = !{!""}
!99 = !{i32 128, i32 1, i32 1}
!100 = !DILocation(line: 19, column: 88, scope: !2)
!101 = !DILocation(line: 21, column: 5, scope: !2)
!102 = !DILocation(line: 21, column: 18, scope: !2)
!103 = !DILocation(line: 21, column: 22, scope: !2)
!104 = !DILocation(line: 21, column: 38, scope: !2)
!105 = !DILocation(line: 21, column: 48, scope: !2)
!106 = !DILocation(line: 21, column: 46, scope: !2)
!107 = !{!108, !108, i64 0}
!108 = !{!"long", !42, i64 0}
!109 = !DILocation(line: 22, column: 40, scope: !2)
!110 = !DILocation(line: 22, column: 47, scope: !2)
!111 = !DILocation(line: 22, column: 17, scope: !2)
!112 = !DILocation(line: 22, column: 5, scope: !2)
!113 = !DILocation(line: 22, column: 12, scope: !2)
!114 = !DILocation(line: 22, column: 15, scope: !2)
!115 = !DILocation(line: 23, column: 1, scope: !2)
!116 = !DISubprogram(name: "get_group_id", linkageName: "_Z12get_group_idj", scope: !3, file: !3, line: 21, type: !89, flags: DIFlagArtificial | DIFlagPrototyped, spFlags: DISPFlagOptimized)
